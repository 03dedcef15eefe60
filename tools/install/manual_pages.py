"""Makes manual pages out of what the programs print for --help."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tools.install.commands import ask, version_of

# A term, then two spaces or a new line, then a meaning that may go on over indented lines.
_ENTRY = re.compile(r"^  (\S.*?)(?:  +|\n {3,})(.*(?:\n {3,}.*)*)", re.MULTILINE)


def write_manual_pages(tree: Path) -> None:
    """There is no jq.1, which is the JSON processor's. `man jq enqueue` finds jq-enqueue.1."""
    overview = ask(tree, "jobq", "help")
    helps = dict(_commands(tree, overview))
    helps |= {program: ask(tree, program, "--help") for program in ("jq-worker", "jq-ssh")}
    pages = {name: _render(name, text) for name, text in helps.items()}
    pages["jq-job"] = _render_jobs(tree)
    others = ",\n".join(rf"\fB{_escape(name)}\fR(1)" for name in sorted(pages))
    pages["jobq"] = _render("jobq", overview)

    version = version_of(tree)
    folder = tree / "share/man/man1"
    folder.mkdir(parents=True)
    for name, body in pages.items():
        related = others if name == "jobq" else r"\fBjobq\fR(1)"
        (folder / f"{name}.1").write_text(
            f'.TH {name.upper()} 1 "" "jobq {version}"\n.nh\n.ad l\n{body}\n'
            f".SH SEE ALSO\n{related}\n.PP\nThe manual, in share/doc/jobq of the installation.\n"
        )


def _commands(tree: Path, overview: str) -> Iterator[tuple[str, str]]:
    for command, _ in _ENTRY.findall(overview.partition("\nExamples:")[0]):
        text = ask(tree, "jq", "help", command)
        yield f"jq-{command}", text
        for action in re.findall(rf"(?m)^'jq {command} (\w+)':", text):
            yield f"jq-{command}-{action}", ask(tree, "jq", "help", command, action)


def _render(name: str, text: str) -> str:
    """`text` is laid out by base/command_line/help.cpp."""
    title, usage, *blocks = text.strip().split("\n\n")
    parts = [_name(name, title.partition(": ")[2])]
    parts.append(f".SH SYNOPSIS\n{_escape(usage.removeprefix('Usage: '))}")
    is_in_prose = False
    for block in blocks:
        heading, _, body = block.partition("\n")
        is_prose = not body.startswith("  ")
        if is_prose:
            parts += [".PP" if is_in_prose else ".SH DESCRIPTION", _escape(block)]
        else:
            parts.append(f".SH {heading.removesuffix(':').upper()}")
            parts.append(_verbatim(body) if heading == "Examples:" else _definitions(body))
        is_in_prose = is_prose
    return "\n".join(parts)


def _render_jobs(tree: Path) -> str:
    """jq-job lays out its help in a way of its own."""
    parts = [_name("jq-job", "run a built-in job"), ".SH DESCRIPTION"]
    parts.append(_verbatim(ask(tree, "jq-job", "--help")))
    for description in sorted(tree.glob("share/jobq/jobs.d/*.json")):
        if json.loads(description.read_text())["command"][0] == "jq-job":
            job = description.stem
            parts += [f".SH {job.upper()}", _verbatim(ask(tree, "jq-job", job, "--help"))]
    return "\n".join(parts)


def _name(name: str, summary: str) -> str:
    return f".SH NAME\n{_escape(name)} \\- {_escape(summary)}"


def _definitions(text: str) -> str:
    return "\n".join(
        f".TP\n\\fB{_escape(term)}\\fR\n{_escape(' '.join(meaning.split()))}"
        for term, meaning in _ENTRY.findall(text)
    )


def _verbatim(text: str) -> str:
    return f".nf\n{_escape(text.rstrip())}\n.fi"


def _escape(text: str) -> str:
    """roff would take these for requests, or set them as marks that no shell understands."""
    marks = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(marks.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return re.sub(r"(?m)^\.", r"\\&.", text)
