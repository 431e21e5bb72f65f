"""The Agent Skills that tell a host when to reach for Rebut, and how to drive it."""

from importlib.resources import files
from pathlib import Path

from rebut.install.hosts import Host
from rebut.render.templates import render


def skills_for(host: Host, project: Path | None) -> dict[Path, bytes]:
    settings, home = host.settings_file(project), Path.home()
    if project:
        # A project's skills may be committed, so they name no path of this machine.
        registered = settings.relative_to(project).as_posix()
    else:
        registered = (
            f"{{HOME}}/{settings.relative_to(home).as_posix()}" if settings.is_relative_to(home) else str(settings)
        )
    names = sorted(each.name for each in files("rebut.install").joinpath("templates").iterdir())
    skills = {}
    for name in (name for name in names if name.startswith("rebut")):
        text = render(f"install/templates/{name}", registered=registered, project=bool(project))
        text = text.replace("{TOOL}", host.name).replace("{HOME}", home.as_posix())
        skills[host.folder_of_skills(project) / name.removesuffix(".md") / "SKILL.md"] = f"{text}\n".encode()
    return skills
