"""Where this copy of the course is published. What is not known is None: no address is guessed."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import quote, urlsplit

import yaml

from tilewise.core import paths
from tilewise.publish.files import PublishError, read_text

NOTEBOOK_BRANCH = "built-notebooks"
"""Colab opens only what is in a repository, so .github/workflows/book.yml pushes the notebooks there."""

# Any other name in an SSH address may be an alias from ~/.ssh/config, with no web address behind it.
_SSH = re.compile(
    r"(?:ssh://)?[\w.-]+@(?:ssh\.)?(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)"
    r"(?::\d+/|[:/])(.+)",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"https?://[\w.-]+(:\d+)?(/[\w.~%+-]+)*", re.ASCII)
_GITHUB = re.compile(r"https://github\.com/([^/]+/[^/]+)")


@dataclass(frozen=True)
class Addresses:
    """The repository and the site that notebooks install from and link to."""

    repository: str | None = None
    """An address that git can clone, with no user name or password in it."""
    commit: str | None = None
    """Set only if the repository is known to have it."""
    site: str | None = None
    """The top of the published book."""

    @property
    def requirement(self) -> str | None:
        """The pip requirement that installs the matching Tilewise."""
        if not self.repository:
            return None
        return f"git+{self.repository}" + (f"@{self.commit}" if self.commit else "")

    def colab(self, notebook: str) -> str | None:
        """Returns the link that opens a notebook on Colab, which reads only from GitHub."""
        if not (github := _GITHUB.fullmatch(self.repository or "")):
            return None
        path = f"{github[1]}/blob/{NOTEBOOK_BRANCH}/notebooks/{quote(notebook)}"
        return f"https://colab.research.google.com/github/{path}"

    def page(self, path: str) -> str | None:
        """Returns the link to a file of the checkout, such as `docs/learners/cuda.md`."""
        if self.site and re.fullmatch(r"(book|docs)/.*\.md", path):
            return f"{self.site}/{path.removesuffix('.md')}.html"
        if _GITHUB.fullmatch(self.repository or ""):
            return f"{self.repository}/blob/{self.commit or 'HEAD'}/{path}"
        return None


def of_this_copy() -> Addresses:
    """Returns the addresses of the Tilewise that is running."""
    return of_checkout(paths.CHECKOUT) if paths.CHECKOUT else of_installation()


def of_checkout(root: Path) -> Addresses:
    """Returns the addresses in `_config.yml`, or else those of GitHub Actions, or else the git remote."""
    repository, site = _read_config(root)
    site = site or _parse_setting("TILEWISE_SITE", os.environ.get("TILEWISE_SITE"), _web_address)
    found = list(_known_repositories(root))
    repository = repository or (found[0][0] if found else None)
    commit = next((commit for address, commit in found if address == repository), None)
    return Addresses(repository, commit, site)


def of_installation() -> Addresses:
    """Returns the repository that pip installed Tilewise from, if it did."""
    try:
        source = json.loads(metadata.distribution("tilewise").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return Addresses()
    if source.get("vcs_info", {}).get("vcs") != "git":
        return Addresses()
    repository = source["url"] if source["url"].startswith("file://") else _repository(source["url"])
    return Addresses(repository, source["vcs_info"]["commit_id"]) if repository else Addresses()


def _web_address(text: str) -> str | None:
    """Returns the address without any credentials, which a remote may hold and a notebook must not."""
    try:
        parts = urlsplit(text.strip())
    except ValueError:
        return None
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    return address if _PLAIN.fullmatch(address) else None


def _repository(remote: str) -> str | None:
    ssh = _SSH.fullmatch(remote.strip())
    address = _web_address(f"https://{ssh[1]}/{ssh[2]}" if ssh else remote)
    if address and (github := re.fullmatch(r"https?://(?:www\.)?github\.com/(.*?)(?:\.git)?", address)):
        return f"https://github.com/{github[1]}"
    return address


def _parse_setting(name: str, value: object, parse: Callable[[str], str | None]) -> str | None:
    if not value:
        return None
    if not (address := parse(str(value))):
        raise PublishError(f"{name} must be a web address that starts with https://, or be left out.")
    return address


def _read_config(root: Path) -> tuple[str | None, str | None]:
    try:
        config = yaml.safe_load(read_text(root, "_config.yml")) or {}
        repository = (config.get("repository") or {}).get("url")
        site = (config.get("html") or {}).get("baseurl")
    except (yaml.YAMLError, AttributeError):
        raise PublishError(
            "_config.yml must be YAML, with any `url:` indented under `repository:`, "
            "and any `baseurl:` under `html:`."
        ) from None
    return (
        _parse_setting("In _config.yml, repository.url", repository, _repository),
        _parse_setting("In _config.yml, html.baseurl", site, _web_address),
    )


def _known_repositories(root: Path) -> Iterator[tuple[str, str | None]]:
    """Yields the address of Actions, `origin` and each other remote, with our commit if it is there."""
    server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
    if (name := os.environ.get("GITHUB_REPOSITORY")) and (address := _repository(f"{server}/{name}")):
        yield address, os.environ.get("GITHUB_SHA") or None
    if not (root / ".git").exists():  # A repository further up is another project's.
        return
    for remote in sorted(_git(root, "remote").split(), key=lambda name: name != "origin"):
        if address := _repository(_git(root, "config", "--get", f"remote.{remote}.url")):
            pushed = _git(root, "for-each-ref", "--contains", "HEAD", f"refs/remotes/{remote}/")
            yield address, _git(root, "rev-parse", "HEAD") if pushed else None


def _git(root: Path, *arguments: str) -> str:
    try:
        result = subprocess.run(["git", *arguments], cwd=root, capture_output=True, errors="replace")
    except OSError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""
