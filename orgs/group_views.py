"""The Groups tab."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.pages import Form, done, filtered, form_view, page, picker
from orgs import groups, members
from orgs.access import check_admin, member_view
from orgs.models import Group, Member


class GroupForm(Form):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True, "placeholder": "backend"}))

    def __init__(self, request: HttpRequest, member: Member, **options: Any) -> None:
        people = picker("Members", members.as_choices(member))
        super().__init__(request, fields={"members": people}, **options)


def groups_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    people = groups.people_by_group(member.org)
    found = filtered(request, Group.objects.visible_to(member), "name")
    ordered = sorted(found, key=lambda group: (not group.is_everyone, group.name.lower()))
    rows = [(group, people[group.pk]) for group in ordered]
    return page(request, "orgs/groups.html", tab="groups", rows=rows, **context)


@member_view
@require_GET
def group_list(request: HttpRequest, member: Member) -> HttpResponse:
    return groups_page(request, member)


@member_view
@form_view
def create_group(request: HttpRequest, member: Member) -> HttpResponse:
    def create(values: dict[str, Any]) -> HttpResponse:
        group = groups.create_group(member, values["name"], values["members"])
        return done(request, f"Created {group}.", member.org.url("groups"))

    check_admin(member, "manage groups")
    form = GroupForm(request, member)
    return form.submit(create) or groups_page(request, member, form=form)


@member_view
@form_view
def group_detail(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        groups.update_group(member, groups.access_group(member, name), values)
        return done(request, "Saved.", member.org.url("groups"))

    group = groups.access_group(member, name)
    people = groups.people_by_group(member.org)[group.pk]
    if request.method == "GET" and (group.is_everyone or not member.is_admin):
        return groups_page(request, member, opened=group, people=people)
    groups.check_may_change(member, group)
    stored = {"name": group.name, "members": [user.email for user in people]}
    form = GroupForm(request, member, editing=stored)
    return form.submit(save) or groups_page(request, member, opened=group, form=form)


@member_view
@require_POST
def remove_group(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    groups.remove_group(member, groups.access_group(member, name))
    return done(request, f"Deleted {name}.", member.org.url("groups"))
