"""The image of capsim's pods: the package's pod code and users' plugins on a base image, tagged by content."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from capsim import plugins
from capsim.assets import PACKAGE, asset
from capsim.errors import InputError
from capsim.live.environment import Environment, run_tool
from capsim.plugins import Plugin, Sources, read_sources
from capsim.progress import log

_POD_CODE = (
    *("*.py", "clients/*.py", "kube/*.py", "control/**/*.py", "services/**/*.py"),
    *("autoscalers/*.py", "autoscalers/hpa/*.py", "autoscalers/keda/*.py"),
)
_ENTRY_POINTS = "capsim_plugins-0.dist-info"


def check_image_source(environment: Environment) -> None:
    if not environment.registry and "capsim" not in environment.images:
        raise InputError(
            "That cluster's nodes need capsim's image. Give --registry REPOSITORY to build and push it, "
            "or --image capsim=IMAGE for one that `capsim image` made."
        )


def published_image(environment: Environment) -> str:
    """The image that the user names, or else one built and pushed to their registry."""
    check_image_source(environment)
    if named := environment.images.get("capsim"):
        return named
    local = build_image(environment.base_image)
    image = f"{environment.registry}/{local}"
    log.info(f"Pushing {image}.")
    run_tool("docker", "tag", local, image, fix="Check --registry.")
    run_tool("docker", "push", image, fix="Check --registry, and `docker login`.", timeout=1800)
    return image


def pod_code() -> dict[str, bytes]:
    """The Python that the image holds, by its path from the pods' working folder."""
    sources = sorted(source for pattern in _POD_CODE for source in PACKAGE.glob(pattern))
    own = {f"capsim/{source.relative_to(PACKAGE)}": source.read_bytes() for source in sources}
    return own | plugin_files(plugins.loaded)


def build_image(base_image: str) -> str:
    """The image's name, built unless Docker has it."""
    files = {name: asset("deploy", name).read_bytes() for name in ("Dockerfile", "requirements.txt")}
    files |= {f"code/{name}": content for name, content in pod_code().items()}
    content_key = repr((base_image, os.environ.get("DOCKER_DEFAULT_PLATFORM"), files))
    image = f"capsim:{hashlib.sha256(content_key.encode()).hexdigest()[:12]}"
    if run_tool("docker", "images", "--quiet", image).strip():
        return image

    log.info(f"Building the pod image {image} on {base_image}.")
    with tempfile.TemporaryDirectory() as context:
        for name, content in files.items():
            path = Path(context, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        run_tool(
            *("docker", "build", "--force-rm"),  # or the legacy builder leaves a container behind when it fails
            *("--tag", image, "--build-arg", f"BASE_IMAGE={base_image}", context),
            fix="Check that Docker can pull the base image (--base-image), and that pip inside it reaches an index.",
            timeout=1200,
        )
    return image


def plugin_files(plugins: Iterable[Plugin]) -> dict[str, bytes]:
    """Each plugin's source, with what it imports from beside it, and the entry points that name it."""
    files: dict[str, bytes] = {}
    named: dict[str, list[str]] = {}
    for plugin in sorted(plugins):
        files |= _sources(plugin.reference)
        if plugin.name != plugin.reference:
            named.setdefault(plugin.group, []).append(f"{plugin.name} = {plugin.reference}\n")
    if named:
        sections = "".join(f"[{group}]\n{''.join(lines)}" for group, lines in named.items())
        files[f"{_ENTRY_POINTS}/entry_points.txt"] = sections.encode()
        files[f"{_ENTRY_POINTS}/METADATA"] = b"Metadata-Version: 2.1\nName: capsim-plugins\nVersion: 0\n"
    return files


def _sources(reference: str) -> Sources:
    if (top := reference.partition(":")[0].partition(".")[0]) == "capsim":
        return {}
    if not (sources := read_sources(top)):
        raise InputError(f"{reference} has no Python source to put in the pod image. Use --backend sim.")
    return sources
