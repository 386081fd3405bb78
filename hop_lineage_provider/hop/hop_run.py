"""Which workflow or pipeline a shell command or a container runs. Nothing is executed.

A command may hold passwords, so only the file's path and the project's name are taken from it.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise


class Unknown(StrEnum):
    """Why the file is not known. Each value completes "Task x ..."."""

    TEMPLATE = "names its Hop file with a template, and no recent run shows the result"
    COMMAND = "runs Hop with a command that cannot be followed"
    NOT_STORED = "runs a Hop file whose name Airflow does not store"


@dataclass(frozen=True)
class HopRun:
    """One start of Hop."""

    #: As the machine that runs Hop has it. It may hold a login, so it is never shown.
    path: str = field(default="", repr=False)
    #: Hop's name for the project.
    project: str | None = None
    unknown: Unknown | None = None
    has_parameters: bool = False
    has_start_action: bool = False


_MENTION = re.compile(r"hop-run\b|\bhop(?:\.sh|\.bat)?['\"]?\s+run\b|HOP_FILE_PATH|HOP_COMMAND\b", re.I)
_JINJA_VALUE = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_WRITTEN_TEXT = re.compile(r"\bcat\b[^\n|]*<<-?\s*['\"]?(\w+)['\"]?[^\n|]*\n.*?^\s*\1$", re.DOTALL | re.M)
_TOKEN = re.compile(
    r"""\#[^\n]*|\d*[<>]+&?|&>+|(?P<end>[;&|()\n])"""
    r"""|(?P<word>(?:[^\s;&|()<>'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++)|(?P<open>['"])""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_KEYWORDS = frozenset({"if", "then", "else", "elif", "do", "while", "until", "!", "{", "export", "set"})
#: Programs that run the command in their arguments.
_WRAPPERS = frozenset(
    """bash sh zsh dash ksh cmd call start powershell pwsh exec eval env sudo su runuser gosu nohup nice
    time timeout flock stdbuf xvfb-run ssh sshpass docker podman nerdctl docker-compose kubectl oc""".split()  # noqa: SIM905
)
_CONTAINER_PROGRAMS = frozenset({"docker", "podman", "nerdctl", "docker-compose", "kubectl", "oc"})
#: Programs that only speak of their arguments.
_HARMLESS = frozenset("echo printf ls cat chmod chown test [ [[ grep pgrep which cd cp rem".split())  # noqa: SIM905
_OPTIONS = {
    "-f": "--file",
    "-j": "--project",
    "-e": "--environment",
    "-r": "--runconfig",
    "-l": "--level",
    "-lf": "--logfile",
    "-p": "--parameters",
    "-ps": "--parameters-separator",
    "-s": "--system-properties",
    "-a": "--startaction",
    "-m": "--metadata-export",
}
_FLAGS = frozenset({"-o", "--printoptions", "-au", "--allow-unsupported"})
_RUNS_NOTHING = frozenset({"-h", "--help", "-v", "-V", "--version"})
_WAVE_PARAMETERS = re.compile(r"(?:DV_WORKFLOW_EXECUTION_\w+=[^,]*,?)*")
_MAX_NESTING = 5
_MAX_LENGTH = 100_000
_NOT_FOLLOWED = HopRun(unknown=Unknown.COMMAND)


def mentions_hop(text: str) -> bool:
    return bool(_MENTION.search(text))


def runs_in_command(command: str | Sequence[str], environment: Mapping[str, str] = {}) -> list[HopRun]:
    """Every start of Hop in a shell script or a list of arguments, which may still hold Jinja."""
    text = command if isinstance(command, str) else shlex.join(command)
    if not mentions_hop(" ".join([text, *environment.values()])):
        return []
    if len(text) > _MAX_LENGTH:
        return [_NOT_FOLLOWED]
    if "{%" in text:
        return [HopRun(unknown=Unknown.TEMPLATE)]
    text = _JINJA_VALUE.sub("{{}}", _JINJA_COMMENT.sub("", text))
    return list(dict.fromkeys(_script(text, environment, 0)))


def runs_in_container(environment: Mapping[str, str]) -> list[HopRun]:
    """What Hop's own image runs when it is started with these variables."""
    if command := environment.get("HOP_COMMAND"):
        arguments = _JINJA_VALUE.sub("{{}}", environment.get("HOP_COMMAND_PARAMETERS", "")).split()
        runs = list(_hop_run(arguments)) if command == "run" else []
    elif path := environment.get("HOP_FILE_PATH"):
        parameters, action = (
            environment.get(f"HOP_{name}", "") for name in ("RUN_PARAMETERS", "START_ACTION")
        )
        runs = list(_hop_run(["-f", path, "-p", parameters, "-a", action]))
    else:
        return []
    home = (environment.get("HOP_PROJECT_FOLDER") or environment.get("HOP_PROJECT_DIRECTORY", "")).rstrip("/")
    return [
        replace(
            run,
            path="${PROJECT_HOME}" + run.path[len(home) :]
            if home and run.path.startswith(f"{home}/")
            else run.path,
            project=run.project or environment.get("HOP_PROJECT_NAME"),
        )
        for run in runs
    ]


def _script(text: str, environment: Mapping[str, str], depth: int) -> Iterator[HopRun]:
    text = _WRITTEN_TEXT.sub("", re.sub(r"[\\^]\r?\n", " ", text))
    inner = [found[1] or found[2] or "" for found in _SUBSTITUTION.finditer(text)]
    commands = _commands("\n".join([_SUBSTITUTION.sub("${?}", text), *filter(mentions_hop, inner)]))
    if commands is None or depth > _MAX_NESTING:
        yield _NOT_FOLLOWED
        return
    variables, assigned = dict(environment), set()
    for words in commands:
        # `PROJECT_HOME` is Hop's to expand, and says where the project begins.
        known = {name: value for name, value in variables.items() if name != "PROJECT_HOME"}
        expanded = [_expanded(word, known) for word in words]
        while expanded and (expanded[0] in _KEYWORDS or _ASSIGNMENT.fullmatch(expanded[0])):
            if found := _ASSIGNMENT.fullmatch(expanded.pop(0)):
                # Which of two assignments holds may depend on a branch.
                twice = found[1] in assigned and variables[found[1]] != found[2]
                variables[found[1]] = "${?}" if twice else found[2]
                assigned.add(found[1])
        if expanded:
            yield from _command(expanded, variables, depth)


def _expanded(word: str, variables: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)[:_MAX_LENGTH]


def _commands(text: str) -> list[list[str]] | None:
    """The words of each simple command. None if a quote is left open."""
    if re.search(r"hop(?:-run)?\.bat", text, re.IGNORECASE):
        text = re.sub(r'\\(?!")', "/", text)
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        if token["open"]:
            return None
        if token["end"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append("".join(shlex.split(token["word"])).replace("\\$", "$"))
    return commands


def _command(words: list[str], variables: Mapping[str, str], depth: int) -> Iterator[HopRun]:
    programs = [re.sub(r".*[/\\]|\.(?:sh|bat|exe)$", "", word[-200:].lower()) for word in words]
    if programs[0] in _HARMLESS:
        return
    wrapped = programs[0] in _WRAPPERS
    for at, program in enumerate(programs if wrapped else programs[:1]):
        if program in ("echo", "printf"):
            return
        if program == "hop-run" and words[at - 1] != "--name":
            yield from _hop_run(words[at + 1 :])
            return
        if program == "hop" and "run" in words[at + 1 : at + 2] and words[at - 1] not in ("-u", "-n"):
            yield from _hop_run(words[at + 2 :])
            return
        if at and " " in words[at] and mentions_hop(words[at]) and not _is_setting(words[at]):
            yield from _script(words[at], variables, depth + 1)
            return
    if wrapped and _CONTAINER_PROGRAMS.intersection(programs):
        yield from runs_in_container(dict(_passed_variables(words, variables)))
    elif any(map(mentions_hop, words)):
        yield _NOT_FOLLOWED


def _is_setting(word: str) -> bool:
    return bool(re.match(r"(?:--env=|-e)?HOP_(?:FILE_PATH|COMMAND)=[^=]*$", word))


def _passed_variables(words: list[str], variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for before, word in pairwise(words):
        setting = word if before in ("-e", "--env") else re.sub(r"^(?:--env=|-e=?)|^.*", "", word, count=1)
        name, has_value, value = setting.partition("=")
        if name:
            yield name, value if has_value else variables.get(name, "${?}")


def _hop_run(arguments: Sequence[str]) -> Iterator[HopRun]:
    """Reads the options as Hop's parser does: `-f x`, `-f=x`, `-fx`, `--file x` or `--file=x`."""
    given: dict[str, list[str]] = {}
    words = iter(arguments)
    for word in words:
        if word in _RUNS_NOTHING:
            return
        name, attached, value = word.partition("=")
        if name in _OPTIONS or name in _OPTIONS.values():
            given.setdefault(_OPTIONS.get(name, name), []).append(value if attached else next(words, ""))
        elif name not in _FLAGS and word[:2] in _OPTIONS:
            given.setdefault(_OPTIONS[word[:2]], []).append(word[2:])
    paths = given.get("--file", [])
    if any("{{" in word for word in paths or arguments):
        yield HopRun(unknown=Unknown.TEMPLATE)
    elif len(paths) != 1:
        yield _NOT_FOLLOWED
    else:
        yield HopRun(
            paths[0],
            project=next(iter(given.get("--project", ())), None),
            has_parameters=not all(map(_WAVE_PARAMETERS.fullmatch, given.get("--parameters", ()))),
            has_start_action=any(given.get("--startaction", ())),
        )
