"""What /proc says about the process to attach to. Nothing here disturbs it."""

from __future__ import annotations

import mmap
import os

from liveflame._attach import NotPython, Refusal

_CAP_SYS_PTRACE = 19


def read_status(pid: int | str) -> dict[str, list[str]]:
    with open(f"/proc/{pid}/status", errors="replace", newline="\n") as file:
        return {name: rest.split() for name, _, rest in (line.partition(":") for line in file)}


def children_of(pid: int) -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            if read_status(name)["PPid"] == [str(pid)]:
                children.append(int(name))
        except OSError:
            pass  # it has ended
    return sorted(children)


def yama_obstacle() -> str | None:
    """Why Yama keeps us from a process that has not asked to be traced, with the cure."""
    try:
        with open("/proc/sys/kernel/yama/ptrace_scope") as file:
            scope = int(file.read())
    except OSError:
        scope = 0
    if scope >= 3:
        return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot; use liveflame run"
    if scope and not int(read_status("self")["CapEff"][0], 16) >> _CAP_SYS_PTRACE & 1:
        return (
            f"kernel.yama.ptrace_scope is {scope}; use sudo (in a container, add the capability "
            "SYS_PTRACE), or run sysctl kernel.yama.ptrace_scope=0"
        )
    return None


class Target:
    def __init__(self, pid: int) -> None:
        """Raises Refusal unless it is a running CPython that is within our reach."""
        self.pid = pid
        try:
            self._status = read_status(pid)
            self._check_state()
            self._check_rights()
            self._check_namespaces()
            self.interpreter = self._find_interpreter()
        except (FileNotFoundError, ProcessLookupError):
            raise Refusal("there is no such process") from None
        except PermissionError:
            raise Refusal(
                yama_obstacle()
                or "the kernel does not let us trace it; "
                "use sudo (in a container, add the capability SYS_PTRACE)"
            ) from None

    @property
    def own_pid(self) -> int:
        """As it sees it, in its pid namespace."""
        return int(self._status.get("NSpid", [self.pid])[-1])

    def mappings(self) -> list[tuple[range, str, str]]:
        """The addresses, permissions and name of each that has a name."""
        with open(f"/proc/{self.pid}/maps", errors="surrogateescape") as maps:
            rows = [line.rstrip("\n").split(None, 5) for line in maps]
        return [
            (range(*(int(end, 16) for end in row[0].split("-"))), row[1], row[5])
            for row in rows
            if len(row) == 6
        ]

    def is_asleep(self) -> bool:
        return read_status(self.pid)["State"][0] == "S"

    def check_untraced(self) -> None:
        tracer = int(read_status(self.pid)["TracerPid"][0])
        if tracer:
            raise Refusal(f"process {tracer} is tracing it; end that debugger or tracer first")

    def check_can_read(self, paths: list[str]) -> None:
        """Raises Refusal unless these are the same files for the target, and it may read them."""
        for path in paths:
            try:
                same = os.path.samefile(path, f"/proc/{self.pid}/root{path}")
            except OSError:
                same = False
            if not same:
                raise Refusal(
                    f"it is in another mount namespace or root, and does not see {path}; "
                    f"install liveflame there, and {self._from_inside()}"
                )
            if os.geteuid() == 0 and not self._user_can_read(path):
                raise Refusal(
                    f"its user ({self._status['Uid'][3]}) cannot read {path}; "
                    "use a liveflame that is installed where that user can, such as in its own "
                    "environment"
                )

    def _user_can_read(self, path: str) -> bool:
        user, group = int(self._status["Uid"][3]), int(self._status["Gid"][3])
        if user == 0:
            return True
        child = os.fork()
        if not child:
            try:
                os.setgroups([int(number) for number in self._status["Groups"]])
                os.setgid(group)
                os.setuid(user)
                os._exit(0 if os.access(path, os.R_OK) else 1)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0

    def _check_state(self) -> None:
        process, state = int(self._status["Tgid"][0]), self._status["State"][0]
        if process != self.pid:
            raise Refusal(f"that is a thread; attach to its process, {process}")
        if self.pid == os.getpid():
            raise Refusal("that is this command itself")
        if state in "ZX":
            raise Refusal("it has ended")
        if state == "T":
            raise Refusal(f"it is stopped; let it go on first, with kill -CONT {self.pid}")

    def _check_rights(self) -> None:
        user = int(self._status["Uid"][1])
        if os.geteuid() not in (0, user):
            raise Refusal(f"it belongs to user {user}; attach as that user, or use sudo")
        # The kernel asks for the same rights here as for ptrace.
        os.close(os.open(f"/proc/{self.pid}/mem", os.O_RDONLY))

    def _check_namespaces(self) -> None:
        for name, kind in (("net", "network"), ("user", "user")):
            ours = f"/proc/self/ns/{name}"
            if os.path.exists(ours) and not os.path.samefile(ours, f"/proc/{self.pid}/ns/{name}"):
                raise Refusal(f"it is in another {kind} namespace; {self._from_inside()}")

    def _from_inside(self) -> str:
        return (
            f"run liveflame attach {self.own_pid} inside it "
            f"(docker exec, kubectl exec, or nsenter --all --target {self.pid})"
        )

    def _find_interpreter(self) -> str:
        """The file that holds CPython, as the target's maps name it."""
        files = [path for _, _, path in self.mappings()]
        for path in files:
            name = os.path.basename(path)
            if name.startswith("libpython") and name[9:10].isdigit() and name != "libpython3.so":
                self._check_version(name.startswith("libpython3.") and name[11:13] not in _OLD)
                return path
        executable = f"/proc/{self.pid}/exe"
        if files:  # a kernel thread has none
            with open(executable, "rb") as file:
                image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with image:
                if image.find(b"PyGILState_Ensure\0") >= 0:
                    self._check_version(image.find(b"PyConfig_Read\0") >= 0)
                    return os.readlink(executable)
        raise NotPython(
            f"it is {' '.join(self._status['Name'])!r}, not CPython; "
            f"if that is a launcher, look for its children with pgrep -a -P {self.pid}"
        )

    @staticmethod
    def _check_version(is_new_enough: bool) -> None:
        if not is_new_enough:
            raise Refusal("its Python is older than 3.8; use an outside reader such as py-spy")


_OLD = {f"{minor}{after}" for minor in range(8) for after in ".md"}
