"""A MkDocs hook. Pages link to files outside docs/, as GitHub allows, so the site takes those in under repository/."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

_TARGET = re.compile(r'(?:(?<=\]\()|(?<=<img src="))[\w./-]+(?=[)"#])')
_SHOWN_BY_BROWSERS = (".html", ".pdf", ".png", ".svg")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir).resolve()
    waiting = [docs / file.src_uri for file in files.documentation_pages()]
    for path in waiting:
        uri = _uri(path, docs)
        file = files.get_file_from_path(uri) or _added(uri, path, files, config)
        if path.suffix != ".md":
            continue

        def relinked(link: re.Match[str], path: Path = path, uri: str = uri) -> str:
            target = (path.parent / link[0]).resolve()
            if (target / "README.md").is_file():
                target /= "README.md"
            if not (target.exists() and target.is_relative_to(docs.parent)):
                return link[0]  # for MkDocs to report
            if target not in waiting:
                waiting.append(target)
            return Path(os.path.relpath(_uri(target, docs), Path(uri).parent)).as_posix()

        file.content_string = _TARGET.sub(relinked, file.content_string)
    return files


def _uri(path: Path, docs: Path) -> str:
    if path.is_relative_to(docs):
        return path.relative_to(docs).as_posix()
    ending = "" if path.suffix in (".md", *_SHOWN_BY_BROWSERS) else ".md"
    return f"repository/{path.relative_to(docs.parent).as_posix()}{ending}"


def _added(uri: str, path: Path, files: Files, config: MkDocsConfig) -> File:
    """A browser would download a source file and cannot list a folder, so each becomes a page."""
    file = File(uri, None, config.site_dir, config.use_directory_urls, inclusion=InclusionLevel.NOT_IN_NAV)
    if uri.endswith(f"/{path.name}"):
        file.content_bytes = path.read_bytes()
    else:
        text = "\n".join(sorted(one.name for one in path.iterdir())) if path.is_dir() else path.read_text("utf-8")
        title = uri.removeprefix("repository/").removesuffix(".md")
        file.content_string = f"---\nsearch: {{exclude: true}}\n---\n# `{title}`\n\n````{path.suffix[1:]}\n{text}\n````"
    files.append(file)
    return file
