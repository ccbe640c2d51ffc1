"""The console's pages for the library as a whole: folders, suggestions, rules, import, export."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_GET, require_POST

from core.markdown import own_words
from core.pages import Form, done, form_view, number, page
from knowledge.library import exporting, filing, forms, importing, pages, paths, search, suggestions
from knowledge.library.models import Draft, FilingRule, Page, Suggestion
from knowledge.library.page_views import rendered
from orgs.access import check_admin, check_may_act, member_view
from orgs.models import Member

ROWS = 200
RESULTS = 30


def tab_page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    return page(request, f"library/{template}.html", **context)


def folders_in(folder: str, all_paths: list[str]) -> list[tuple[str, str, int]]:
    """The name, path and number of pages of each that lies directly in it."""
    depth = folder.count("/") + bool(folder)
    inner = [path.split("/") for path in all_paths if paths.is_within(path, folder)]
    below = [names[: depth + 1] for names in inner if len(names) > depth + 1]
    counts, spelt = Counter(n[-1].lower() for n in below), {n[-1].lower(): n for n in below}
    return [(spelt[key][-1], "/".join(spelt[key]), counts[key]) for key in sorted(counts)]


@member_view
@require_GET
def browse(request: HttpRequest, member: Member) -> HttpResponse:
    visible = Page.objects.visible_to(member)
    rows = visible.select_related("current").defer("current__text").order_by("key")
    rows = rows.annotate(has_draft=Exists(Draft.objects.filter(page=OuterRef("pk"))))
    if words := request.GET.get("q", "").replace("\0", "").strip():
        found = dict(search.for_member(member, words, RESULTS))
        named = rows.filter(Q(title__icontains=words[:200]) | Q(path__icontains=words[:200]))
        results = [
            (row, own_words(found.get(row, "").partition("\n")[2]))
            for row in dict.fromkeys([*named[:RESULTS], *found])
        ]
        return tab_page(request, "pages", words=words, results=results)
    folder = request.GET.get("folder", "").replace("\0", "").strip("/")[:400]
    names = folder.split("/") if folder else []
    here = Paginator(rows.filter(folder_key=paths.key(folder)), ROWS)
    return tab_page(
        request,
        "pages",
        folder=folder,
        crumbs=[(name, "/".join(names[: at + 1])) for at, name in enumerate(names)],
        folders=folders_in(folder, list(visible.values_list("path", flat=True))),
        rows=here.get_page(request.GET.get("part")),
    )


@member_view
@require_GET
def suggestion_list(request: HttpRequest, member: Member) -> HttpResponse:
    rows = Suggestion.objects.visible_to(member).select_related("page").defer("text")
    mine = set(Suggestion.objects.waiting_for(member).values_list("pk", flat=True))
    pending = list(rows.pending().order_by("created_at"))
    groups = {
        "Waiting for you": [row for row in pending if row.pk in mine],
        "Waiting for an owner": [row for row in pending if row.pk not in mine],
        "Decided": list(rows.exclude(state=Suggestion.State.PENDING).order_by("-created_at")[:50]),
    }
    return tab_page(request, "suggestions", groups=[group for group in groups.items() if group[1]])


@member_view
@require_GET
def suggestion(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    found = suggestions.access_suggestion(member, id)
    target, is_new = found.page, found.is_pending and found.page is None
    newer = target.current if target and found.is_stale else None
    return tab_page(
        request,
        "suggestion",
        suggestion=found,
        diff=pages.difference(found.path, found.base, found),
        since=newer and pages.difference(found.path, found.base, newer),
        is_taken=is_new and member.may_act and pages.at_path(member.org_id, found.path),
        decides=found.is_pending and suggestions.may_decide(member, found),
        shares=found.is_pending and suggestions.may_share(member, found),
        reads_session=Suggestion.objects.from_sessions_of(member).filter(pk=id).exists(),
        **rendered(member, found.path, found),
    )


@member_view
@require_POST
def decide(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    found, posted = suggestions.access_suggestion(member, id), request.POST
    how = posted.get("decision", ""), posted.get("path", ""), number(posted.get("replaces"))
    if made := suggestions.decide(member, found, *how):
        url = member.org.url("knowledge-page", made.pk)
        return done(request, f"Published version {made.number}.", url)
    toast = "Passed on to the owners." if found.is_pending else f"{found.get_state_display()}."
    return done(request, toast, member.org.url("knowledge-suggestions"))


def rules_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    return tab_page(request, "rules", rules=FilingRule.objects.visible_to(member), **context)


@member_view
@require_GET
def rule_list(request: HttpRequest, member: Member) -> HttpResponse:
    return rules_page(request, member)


@member_view
@form_view
def edit_rule(request: HttpRequest, member: Member, id: str = "") -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        filing.save_rule(member, rule, values)
        return done(request, "Saved.", member.org.url("knowledge-rules"))

    rule = filing.access_rule(member, id) if id else None
    check_admin(member, filing.WISH)
    form = forms.RuleForm(request, editing=vars(rule) if rule else None)
    return form.submit(save) or rules_page(request, member, form=form, editing=bool(id))


@member_view
@require_POST
def remove_rule(request: HttpRequest, member: Member, id: str) -> HttpResponse:
    filing.remove_rule(member, filing.access_rule(member, id))
    return done(request, "Removed the rule.", member.org.url("knowledge-rules"))


@member_view
@require_GET
def misfiled(request: HttpRequest, member: Member) -> HttpResponse:
    return tab_page(
        request,
        "misfiled",
        has_rules=FilingRule.objects.visible_to(member).exists(),
        doubts=filing.misfiled(member),
        owned=set(Page.objects.owned_by(member).values_list("pk", flat=True)),
    )


def transfer(
    request: HttpRequest, way: str, form: Form, run: Callable[..., object]
) -> HttpResponse:
    """The form stays, with the outcome above it."""

    def submit(values: dict[str, Any]) -> HttpResponse:
        return tab_page(request, "transfer", way=way, form=form, outcome=run(**values))

    return form.submit(submit) or tab_page(request, "transfer", way=way, form=form)


@member_view
@form_view
def import_files(request: HttpRequest, member: Member) -> HttpResponse:
    def run(file: Any, **options: Any) -> importing.ImportReport:
        return importing.from_upload(member, file, **options)

    check_may_act(member, "import pages")
    return transfer(request, "files", forms.upload_form(request), run)


@member_view
@form_view
def import_git(request: HttpRequest, member: Member) -> HttpResponse:
    check_may_act(member, "import pages")
    form = forms.git_form(request, member, forms.branch_field(new=False) | forms.import_options())
    return transfer(request, "git", form, lambda **values: importing.from_git(member, **values))


@member_view
@form_view
def export_git(request: HttpRequest, member: Member) -> HttpResponse:
    check_may_act(member, "export to a repository")
    form = forms.git_form(request, member, forms.branch_field(new=True))
    return transfer(request, "push", form, lambda **values: exporting.to_git(member, **values))


@member_view
@require_GET
def export_zip(request: HttpRequest, member: Member) -> HttpResponseBase:
    return exporting.as_zip(member)
