"""A kernel for one check. It never outlives the process that started it."""

import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import SetupError
from ..guard import guard
from ..modes import CHECK_VARIABLE

_MAX_SOCKET_PATH = 100
_NO_HISTORY = "--HistoryManager.hist_file=:memory:"  # Or the cells would join the user's own.


@dataclass(frozen=True)
class KernelLaunch:
    """How to start a check's kernel."""

    folder: Path  # Its working folder.
    file: Path | None = None  # The notebook's, by which its turns find their recordings.
    kernelspec: str = ""  # Without one, the kernel is this interpreter.
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))


def is_installed(kernelspec: str) -> bool:
    from jupyter_client.kernelspec import KernelSpecManager

    return kernelspec.lower() in KernelSpecManager().find_kernel_specs()


@asynccontextmanager
async def kernel_for(launch: KernelLaunch) -> AsyncIterator[Any]:
    """Start a kernel and yield its manager. The kernel is killed at the end if it still runs."""
    with tempfile.TemporaryDirectory(prefix="cosmos-check-") as private_folder:
        manager = _manager_for(launch, Path(private_folder))
        try:
            await manager.start_kernel(
                extra_arguments=[_NO_HISTORY] if manager.ipykernel else [],
                cwd=str(launch.folder),
                env=_environment_for(launch),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        except OSError as error:
            raise SetupError(f"The new kernel did not start: {error}.") from None
        with guard(manager.provisioner.pid, private_folder):
            try:
                yield manager
            finally:
                if manager.has_kernel:
                    with suppress(OSError):
                        await manager.shutdown_kernel(now=True)


def _manager_for(launch: KernelLaunch, private_folder: Path) -> Any:
    """Make the manager of a kernel, with its connection file in `private_folder`."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    # With no folders to search, `python3` is the ipykernel of this interpreter.
    specs = KernelSpecManager() if launch.kernelspec else KernelSpecManager(kernel_dirs=[])
    name = launch.kernelspec or "python3"
    if name.lower() not in specs.find_kernel_specs():
        raise SetupError("A check needs a kernel to start. Run `pip install ipykernel`.")
    return AsyncKernelManager(
        kernel_name=name,
        kernel_spec_manager=specs,
        connection_file=str(private_folder / "kernel.json"),
        **_address_for(specs.get_kernel_spec(name).argv, private_folder),
    )


def _address_for(command: list[str], private_folder: Path) -> dict[str, str]:
    """Choose Unix sockets where they are sure to work, and otherwise ports on loopback.

    Another program can take a chosen port before the kernel binds it, and ipykernel may then hang.
    """
    stem = private_folder / "socket"
    is_plain_ipykernel = command[1:3] == ["-m", "ipykernel_launcher"]
    if os.name == "posix" and is_plain_ipykernel and len(bytes(stem)) <= _MAX_SOCKET_PATH:
        return {"transport": "ipc", "ip": str(stem)}
    return {"ip": "127.0.0.1"}


def _environment_for(launch: KernelLaunch) -> dict[str, str]:
    """Return the launch's environment, with the variables that tell a kernel it is in a check."""
    ours = {
        "COSMOS_REPLAY": "only",  # Prompts replay their recordings, and never ask a model.
        CHECK_VARIABLE: "1",
        "JPY_SESSION_NAME": str(launch.file or ""),
    }
    return {**launch.environment, **ours}
