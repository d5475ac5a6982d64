"""The rules of the source's layout that import-linter's contracts in pyproject.toml don't hold."""

import ast
import graphlib
import json
import re
import sys
from collections import Counter

import grimp
import pytest

import wtsafe
from tests.support import payloads
from tests.support.repos import FIXTURES, run
from tests.support.tools import ROOT

pytestmark = pytest.mark.quick

SOURCE = ROOT / "wtsafe"
TEXTS = {path.relative_to(SOURCE).as_posix(): path.read_text() for path in SOURCE.rglob("*.py")}

STARTS_A_CHILD = re.compile(
    r"subprocess\b|multiprocessing\b|pty\b|psutil\.Popen|asyncio\.create_subprocess|.*ProcessPoolExecutor"
    r"|os\.(system|popen|fork|spawn|posix_spawn)"
)
LINUX_PATH = re.compile(r"/(proc|sys|dev/shm)(/|$)")
ONE_SYSTEM_ONLY = re.compile(
    r"sys\.platform|platform\.(system|mac_ver|libc_ver)|os\.name|psutil\.(LINUX|MACOS)|ctypes"
    r"|wtsafe\.system\.(linux|macos)(\..*)?|fcntl\.(ioctl|F_FULLFSYNC|F_GETPATH|F_[GS]ETPIPE_SZ)"
    r"|os\.(O_PATH|O_TMPFILE|O_NOATIME|copy_file_range|splice|pipe2|waitid|confstr|fdatasync|unshare|setns)"
    r"|os\.(\w+xattr|sched_\w+|pidfd_open|memfd_create|eventfd|posix_f\w+|[gs]etres[ug]id|chflags)"
    r"|time\.CLOCK_(BOOTTIME|UPTIME_RAW)|select\.(epoll|kqueue)|socket\.SO_PEERCRED|resource\.prlimit"
    r"|signal\.(sigtimedwait|sigwaitinfo|pidfd_send_signal|SIGRT\w+)"
)


def nodes(file, kind):
    return [node for node in ast.walk(ast.parse(TEXTS[file])) if isinstance(node, kind)]


def names_used(file):
    """What the file imports, and every `a.b` in it."""
    yield from (alias.name for node in nodes(file, ast.Import) for alias in node.names)
    yield from (f"{node.module}.{alias.name}" for node in nodes(file, ast.ImportFrom) for alias in node.names)
    for node in nodes(file, ast.Attribute):
        if isinstance(node.value, ast.Name):
            yield f"{node.value.id}.{node.attr}"


def test_no_modules_import_each_other_even_inside_functions():
    graph = grimp.build_graph("wtsafe", cache_dir=None)
    # The top package hands out the API's names, and is loaded before any module anyway.
    imports = {name: graph.find_modules_directly_imported_by(name) - {"wtsafe"} for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(TEXTS)


def test_no_init_below_the_top_imports_anything():
    inits = [file for file in TEXTS if file.endswith("/__init__.py")]
    assert inits
    assert [file for file in inits if nodes(file, ast.Import | ast.ImportFrom)] == []


def test_no_top_level_module_shares_a_public_name():
    """Importing such a module would replace the function."""
    assert {path.stem for path in SOURCE.iterdir()} & set(wtsafe.__all__) == set()


def test_judging_a_call_loads_only_the_rules(repo):
    wtsafe.guard_install(repo=repo)
    program = (
        "import sys\n"
        "from wtsafe.__main__ import main\n"
        "sys.argv = ['wtsafe', 'hook', 'claude']\n"
        "try: main()\n"
        "finally: print(*(name for name, module in sys.modules.items() if not hasattr(module, '__path__')))\n"
    )
    allowed = re.compile(
        r"wtsafe\.(__main__|commands\.hook\.(main|calls)|agents\.(rules\..*|shell\..*|payloads|claims|notes)"
        r"|guard\.policy|state\.(events|confined)|layout|errors|parsing)"
    )
    for call in (
        payloads.shell("claude", "git checkout other", repo),
        payloads.edit("claude", repo / "a", repo),
    ):
        answer, modules = run(sys.executable, "-c", program, input=json.dumps(call)).stdout.splitlines()
        assert '"deny"' in answer
        ours = [name for name in modules.split() if name.startswith("wtsafe.")]
        assert [name for name in ours if not allowed.fullmatch(name)] == []


def test_no_package_holds_more_than_a_quarter_of_the_source():
    lines = Counter()
    for file, text in TEXTS.items():
        lines[file.partition("/")[0]] += text.count("\n")
    [(largest, size)] = lines.most_common(1)
    assert size <= lines.total() / 4, largest


def test_no_two_classes_share_a_name():
    names = Counter(node.name for file in TEXTS for node in nodes(file, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_runner_and_the_git_gateway_start_children():
    found = {file: set(filter(STARTS_A_CHILD.match, names_used(file))) for file in TEXTS}
    # The hook forks to read a huge script under limits. That runs no program, and can't load the runner.
    assert found.pop("agents/shell/limits.py") == {"os.fork"}
    assert {file for file, names in found.items() if names} == {"system/process.py", "git/gateway.py"}


def test_only_the_module_of_a_system_depends_on_it():
    found = {}
    for file in TEXTS:
        texts = [node.value for node in nodes(file, ast.Constant) if isinstance(node.value, str)]
        # An agent's command may name such a path, on any system.
        paths = [] if file.startswith("agents/") else list(filter(LINUX_PATH.match, texts))
        found[file] = {*filter(ONE_SYSTEM_ONLY.fullmatch, names_used(file)), *paths}
    assert found.pop("system/host.py") == {"sys.platform", "wtsafe.system.linux", "wtsafe.system.macos"}
    assert found.pop("system/macos.py") and found.pop("system/linux.py")
    assert {
        file: names for file, names in found.items() if names and not file.startswith("system/linux")
    } == {}


def test_every_folder_of_tests_has_a_quick_one():
    files = [file for file in (ROOT / "tests").rglob("test_*.py") if not file.is_relative_to(FIXTURES)]
    with_quick = {file.parent for file in files if "pytest.mark.quick" in file.read_text()}
    assert {file.parent for file in files} - with_quick == set()
