"""``python nvrtc_command.py TARGET FLAGS... < SOURCE`` compiles, with any errors on stderr.

NVRTC takes over SIGINT while it compiles, and answers it by ending the process. So it runs in a
process of its own, which imports nothing of this package.
"""

import os
import sys
from typing import Any


def checked(returned: tuple[Any, ...]) -> list[Any]:
    status, *values = returned
    if status:
        sys.exit(status.name)
    return values


def main(target: str, *flags: str) -> None:
    from cuda.bindings import nvrtc

    (program,) = checked(nvrtc.nvrtcCreateProgram(sys.stdin.buffer.read(), b"job.cu", 0, [], []))
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [*map(os.fsencode, flags)])
    if status:
        log = bytearray(*checked(nvrtc.nvrtcGetProgramLogSize(program)))
        checked(nvrtc.nvrtcGetProgramLog(program, log))
        sys.exit(log.decode(errors="replace"))
    cubin = bytearray(*checked(nvrtc.nvrtcGetCUBINSize(program)))
    checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    with open(target, "wb") as file:
        file.write(cubin)


if __name__ == "__main__":
    main(*sys.argv[1:])
