"""What `obligor doctor` finds, and how it is printed."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from obligor.core.libraries import Environment
from obligor.core.progress import log

_LINE_WIDTH = 100
_LONGEST_CAUSE = 1500
"""Enough for a message with its ways out, but not for a stack trace."""


class Finding(NamedTuple):
    status: Literal["ok", "warning", "failed", "skipped"]
    """With a warning jobs still run, but more slowly or on other settings."""
    detail: str


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings by subject, in the order in which they were tried."""

    findings: dict[str, Finding] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return all(finding.status != "failed" for finding in self.findings.values())

    def examine(self, subject: str, check: Callable[[], Finding]) -> bool:
        """Records the check's finding, or its error as a failure. True unless it failed."""
        log.info("Trying: %s", subject)
        try:
            self.findings[subject] = check()
        except Exception as failure:  # Whatever went wrong is what the user came to learn.
            if os.environ.get("OBLIGOR_DEBUG"):
                raise
            cause = str(failure).strip() or repr(failure)
            self.findings[subject] = Finding("failed", cause[:_LONGEST_CAUSE])
        return self.findings[subject].status != "failed"

    def __repr__(self) -> str:
        width = max(map(len, self.findings), default=0)
        lines = []
        for subject, finding in self.findings.items():
            margin = f"{finding.status:9}{subject:{width}}  "
            for paragraph in finding.detail.replace("\n    ", " ").splitlines():
                for line in textwrap.wrap(
                    paragraph,
                    _LINE_WIDTH - len(margin),
                    break_long_words=False,
                    break_on_hyphens=False,
                ):
                    lines.append(margin + line)
                    margin = " " * len(margin)
        return "\n".join(lines)


def judge_libraries(environment: Environment) -> Finding:
    versions = environment.versions
    if not environment.broken:
        return Finding("ok", ", ".join(f"{name} {version}" for name, version in versions.items()))
    causes = [f"{module} cannot be imported: {why}" for module, why in environment.broken.items()]
    advice = "Install obligor with its dependencies in this Python."
    if "pyarrow" in environment.broken and versions.get("numpy", "").startswith("1."):
        advice = 'Beside NumPy 1, run: pip install "pyarrow<26"'
    return Finding("failed", "\n".join([*causes, advice]))
