"""Which node agents run from their images, as `--real-agents` and `--image` ask."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase

from gpu_conformance.errors import InputError
from gpu_conformance.sim.config import ImageRoot, Rule
from gpu_conformance.sim.host import within
from gpu_conformance.sim.sandbox import DEFAULT_PATH
from gpu_conformance.target.file import RealAgents
from gpu_conformance.target.images import Image, resolve_image


def given_images(arguments: Sequence[str]) -> dict[str, str]:
    """By pattern, the reference. Of two with one pattern the later counts, as with any option."""
    given = {}
    for argument in arguments:
        pattern, _, reference = argument.partition("=")
        if not (pattern and reference):
            raise InputError(f"--image {argument}: write PATTERN=REF, such as '*plugin*=./rootfs'")
        given[pattern] = reference
    return given


def images_to_run(
    given: dict[str, str], named: Sequence[str], agents: RealAgents
) -> dict[str, Image]:
    """By pattern. Of the images that the chart names, it pulls those that none is given for."""

    def matches(name: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, each) for each in patterns)

    pulled = (n for n in named if matches(n, agents.images) and not matches(n, list(given)))
    references = given | {glob.escape(name): name for name in pulled}
    resolved = {each: resolve_image(each) for each in dict.fromkeys(references.values())}
    return {pattern: resolved[each] for pattern, each in references.items()}


def rules(images: dict[str, Image], agents: RealAgents) -> list[Rule]:
    return [
        Rule(mode="image", image=pattern, root=root_of(image), env=agents.env, but=agents.never)
        for pattern, image in images.items()
    ]


def rules_in_operator_image(name: str, root: ImageRoot, agents: RealAgents) -> list[Rule]:
    def has(program: str) -> bool:
        folders = root.env.get("PATH", DEFAULT_PATH).split(":")
        return any(within(root.rootfs, f"{each}/{program}").is_file() for each in folders)

    common = Rule(mode="image", image=glob.escape(name), root=root, env=agents.env)
    able = (each for each in agents.in_operator_image if all(map(has, each.programs)))
    return [common.model_copy(update=each.model_dump(exclude={"programs"})) for each in able]


def root_of(image: Image) -> ImageRoot:
    return ImageRoot(
        rootfs=image.rootfs,
        env=image.env,
        entrypoint=list(image.entrypoint),
        cmd=list(image.cmd),
        workdir=image.workdir or "/",
    )
