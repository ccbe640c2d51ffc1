from django.http import HttpResponse, HttpResponseBase
from ninja import File as Multipart
from ninja import Query, Router
from ninja.files import UploadedFile

from agents import agents
from agents.agents import access_managed
from agents.skills import (
    bundled,
    checks,
    diffs,
    enabling,
    hooks,
    kits,
    libraries,
    sync,
    tuning,
    versions,
    writing,
)
from agents.skills import schemas as s
from agents.skills.content_views import archive_of
from agents.skills.engine.catalogue import Skill
from agents.skills.engine.resolver import Resolver
from agents.skills.libraries import access_library, manage_library
from agents.skills.models import Library, Tuning, Version
from core.api import Page, Paging, paged
from core.errors import Invalid, NotFound, get_or_refuse
from orgs.access import ApiRequest

router = Router(tags=["Skills"])
ONE = "skill-libraries/{name}"


def show(library: Library) -> s.LibraryOut:
    values = {
        name: vars(library)[name] for name in vars(library).keys() & s.LibraryOut.model_fields
    }
    values |= {name: str(getattr(library, name) or "") for name in ("repository", "machine")}
    values["version"] = library.current and library.current.number
    values["held"] = library.head.number if library.head and library.head.held else None
    return s.LibraryOut.model_validate(values | libraries.access_of(library))


def show_version(version: Version) -> s.VersionOut:
    return s.VersionOut.model_validate(version, from_attributes=True)


def show_skill(skill: Skill, tuned: Tuning | None) -> s.SkillOut:
    added = {"phrases": tuned.phrases, "priority": tuned.priority} if tuned else {}
    return s.SkillOut.model_validate(skill.model_dump(include={*s.SkillOut.model_fields}) | added)


def show_found(resolver: Resolver, task: str) -> s.Resolved:
    found = resolver.resolve(task)
    named = [s.Found(name=m.skill, section=m.section and m.section.title) for m in found.matches]
    return s.Resolved(skills=named, confident=found.confident)


@router.get("skill-libraries", response=Page[s.LibraryOut])
def list_libraries(request: ApiRequest, paging: Query[Paging]) -> Page[s.LibraryOut]:
    return paged(Library.objects.visible_to(request.auth), paging, show)


@router.post("skill-libraries", response={201: s.LibraryOut})
def create_library(request: ApiRequest, body: s.NewLibrary) -> s.LibraryOut:
    return show(libraries.create_library(request.auth, body.given()))


@router.get(ONE, response=s.LibraryOut)
def get_library(request: ApiRequest, name: str) -> s.LibraryOut:
    return show(access_library(request.auth, name))


@router.patch(ONE, response=s.LibraryOut)
def change_library(request: ApiRequest, name: str, body: s.LibraryChange) -> s.LibraryOut:
    library = access_library(request.auth, name)
    return show(libraries.update_library(request.auth, library, body.given()))


@router.delete(ONE, response={204: None})
def remove_library(request: ApiRequest, name: str) -> None:
    libraries.remove_library(request.auth, access_library(request.auth, name))


@router.post(f"{ONE}/sync", response={202: s.LibraryOut})
def sync_library(request: ApiRequest, name: str) -> s.LibraryOut:
    """It is done when the library's `sync_step` is empty."""
    library = access_library(request.auth, name)
    sync.ask_for(request.auth, library)
    return show(library)


@router.post(f"{ONE}/webhook", response=s.Webhook)
def replace_webhook(request: ApiRequest, name: str) -> s.Webhook:
    """Any earlier secret stops working."""
    library = access_library(request.auth, name)
    secret = libraries.replace_hook_secret(request.auth, library)
    return s.Webhook(url=hooks.hook_url(library), secret=secret)


@router.delete(f"{ONE}/webhook", response={204: None})
def remove_webhook(request: ApiRequest, name: str) -> None:
    libraries.remove_hook_secret(request.auth, access_library(request.auth, name))


@router.put(f"{ONE}/current", response=s.LibraryOut)
def choose_version(request: ApiRequest, name: str, body: s.Choice) -> s.LibraryOut:
    library = manage_library(request.auth, name)
    is_behind = library.head and body.version and body.version != library.head.number
    if library.kind == Library.Kind.GIT and is_behind and body.pinned is False:
        raise Invalid(
            "A Git library stays on an earlier version only while it is pinned.", "pinned"
        )
    if body.version:
        versions.use(request.auth, library, body.version)
    if body.pinned is not None:
        versions.set_pinned(request.auth, library, pinned=body.pinned)
    return show(library)


@router.get(f"{ONE}/versions", response=Page[s.VersionOut])
def list_versions(request: ApiRequest, name: str, paging: Query[Paging]) -> Page[s.VersionOut]:
    rows = access_library(request.auth, name).versions.defer("catalogue")
    return paged(rows, paging, show_version)


@router.post(f"{ONE}/versions", response=s.VersionOut)
def upload_version(request: ApiRequest, name: str, file: Multipart[UploadedFile]) -> s.VersionOut:
    """A zip or tar.gz, for a library of the kind `archive`. The same files make no new version."""
    return show_version(writing.upload(request.auth, access_library(request.auth, name), file))


@router.get(f"{ONE}/versions/{{int:number}}", response=s.VersionOut)
def get_version(request: ApiRequest, name: str, number: int) -> s.VersionOut:
    return show_version(versions.access_version(access_library(request.auth, name), number))


@router.get(f"{ONE}/versions/{{int:number}}/diff", response=s.Diff)
def diff_version(request: ApiRequest, name: str, number: int, against: int = 0) -> s.Diff:
    """By default against the version before it."""
    version = versions.access_version(access_library(request.auth, name), number)
    base = diffs.base_of(version, max(against, 0))
    files, omitted = diffs.between(base, version)
    return s.Diff(skills=diffs.skills_changed(base, version), files=files, omitted=omitted)


@router.get(f"{ONE}/versions/{{int:number}}/archive")
def download_version(request: ApiRequest, name: str, number: int) -> HttpResponseBase:
    return archive_of(access_library(request.auth, name), number)


@router.get(f"{ONE}/skills", response=Page[s.SkillOut])
def list_skills(request: ApiRequest, name: str) -> Page[s.SkillOut]:
    """All of them, in one page."""
    library = access_library(request.auth, name)
    tunings = {row.skill: row for row in library.tunings.all()}
    return Page(items=[show_skill(skill, tunings.get(skill.name)) for skill in library.all_skills])


@router.post(f"{ONE}/skills", response={201: s.VersionOut})
def add_skill(request: ApiRequest, name: str, body: s.NewSkill) -> s.VersionOut:
    """For a library of the kind `console`."""
    library = manage_library(request.auth, name)
    file = writing.compose(**body.model_dump())
    return show_version(writing.add_skill(request.auth, library, body.name, file))


@router.get(f"{ONE}/skills/{{skill}}", response=s.SkillOut)
def get_skill(request: ApiRequest, name: str, skill: str) -> s.SkillOut:
    library = access_library(request.auth, name)
    return show_skill(tuning.find_skill(library, skill), tuning.tuning_of(library, skill))


@router.patch(f"{ONE}/skills/{{skill}}", response=s.SkillOut)
def tune_skill(request: ApiRequest, name: str, skill: str, body: s.SkillChange) -> s.SkillOut:
    library = access_library(request.auth, name)
    tuned = tuning.tune(request.auth, library, skill, body.given())
    return show_skill(tuning.find_skill(library, skill), tuned)


@router.get(f"{ONE}/files/{{path:path}}")
def get_file(request: ApiRequest, name: str, path: str, version: int = 0) -> HttpResponse:
    found = versions.access_version(access_library(request.auth, name), max(version, 0))
    file = versions.files_of(found).get(path)
    if file is None:
        raise NotFound(f"{name} has no such file.")
    return HttpResponse(file.data, content_type="application/octet-stream")


@router.put(f"{ONE}/files/{{path:path}}", response=s.VersionOut)
def write_file(request: ApiRequest, name: str, path: str, body: s.FileText) -> s.VersionOut:
    """For a library of the kind `console`."""
    library = access_library(request.auth, name)
    return show_version(writing.write_file(request.auth, library, path, body.text))


@router.delete(f"{ONE}/files/{{path:path}}", response=s.VersionOut)
def remove_file(request: ApiRequest, name: str, path: str) -> s.VersionOut:
    """A file or a whole folder, of a library of the kind `console`."""
    return show_version(writing.remove(request.auth, access_library(request.auth, name), path))


@router.post(f"{ONE}/resolve", response=s.Resolved)
def resolve(request: ApiRequest, name: str, body: s.Task) -> s.Resolved:
    return show_found(
        checks.resolver_for(access_library(request.auth, name), wait=False), body.task
    )


@router.get(f"{ONE}/cases", response=Page[s.CaseOut])
def list_cases(request: ApiRequest, name: str) -> Page[s.CaseOut]:
    library = access_library(request.auth, name)
    ids = dict(library.cases.values_list("intent", "pk"))
    return Page(
        items=[
            s.CaseOut(
                id=None if c.path else ids.get(c.intent), intent=c.intent, expected_skill=c.expected
            )
            for c in checks.cases_of(library)
        ]
    )


@router.post(f"{ONE}/cases", response=s.CaseOut)
def set_case(request: ApiRequest, name: str, body: s.CaseIn) -> s.CaseOut:
    """A case with the same input gets the new expectation."""
    library = access_library(request.auth, name)
    case = checks.set_case(request.auth, library, body.intent, body.expected_skill or "")
    return s.CaseOut(id=case.pk, intent=case.intent, expected_skill=case.expected or None)


@router.delete(f"{ONE}/cases/{{int:id}}", response={204: None})
def remove_case(request: ApiRequest, name: str, id: int) -> None:
    checks.remove_case(request.auth, access_library(request.auth, name), id)


@router.get(f"{ONE}/checks", response=s.Checked)
def get_checks(request: ApiRequest, name: str) -> s.Checked:
    """The last run of the evals and of the audit."""
    library = access_library(request.auth, name)
    return s.Checked(score=library.score, problems=library.findings, audited_at=library.audited_at)


@router.post(f"{ONE}/checks", response=s.Checked)
def run_checks(request: ApiRequest, name: str) -> s.Checked:
    checks.run_by_hand(request.auth, access_library(request.auth, name))
    return get_checks(request, name)


@router.get("agents/{name}/skills", response=s.AgentSkills)
def agent_skills(request: ApiRequest, name: str) -> s.AgentSkills:
    agent = access_managed(request.auth, name)
    items = [
        s.EnabledOut(library=row.library.name, every_skill=row.every_skill, skills=row.names)
        for row in agent.enabled_skills.select_related("library").order_by("pk")
    ]
    table = kits.load(agent.skill_kit).table
    return s.AgentSkills(items=items, table=table, clashes=enabling.clashes(agent))


@router.put("agents/{name}/skills/{library}", response=s.AgentSkills)
def enable_skills(request: ApiRequest, name: str, library: str, body: s.Enabling) -> s.AgentSkills:
    """The library `agentconsole` has the bundled skills, and need not be added first."""
    agent = access_managed(request.auth, name)
    if library == bundled.NAME and not Library.objects.visible_to(request.auth).filter(
        name=library
    ):
        chosen = libraries.access_or_add_bundled(request.auth)
    else:
        chosen = access_library(request.auth, library)
    enabling.enable(request.auth, agent, chosen, body.skills, every_skill=body.every_skill)
    return agent_skills(request, name)


@router.delete("agents/{name}/skills/{library}", response={204: None})
def disable_skills(request: ApiRequest, name: str, library: str) -> None:
    """The library's editors may do this too."""
    agent = agents.access_agent(request.auth, name)
    chosen = get_or_refuse(enabling.choosable(request.auth, agent), name=library)
    enabling.enable(request.auth, agent, chosen, [], every_skill=False)
