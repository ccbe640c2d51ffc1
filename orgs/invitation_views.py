"""The Invitations tab."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST

from core.pages import Form, done, filtered, form_view, page
from orgs import invitations
from orgs.access import check_admin, member_view
from orgs.models import Group, Member, Role


class InvitationForm(Form):
    email = forms.EmailField(
        required=False,
        help_text="Leave it empty for an open link, which anyone who has it can use.",
        widget=forms.EmailInput({"autofocus": True, "placeholder": "name@example.com"}),
    )
    role = forms.ChoiceField(initial=Role.MEMBER)
    days = forms.TypedChoiceField(
        label="Expires after",
        choices=[(1, "1 day"), (7, "7 days"), (30, "30 days")],
        coerce=int,
        initial=invitations.DEFAULT_DAYS,
    )
    groups = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, request: HttpRequest, member: Member) -> None:
        super().__init__(request)
        fields: Any = self.fields
        fields["role"].choices = [(role.value, role.label) for role in member.grantable_roles]
        groups = Group.objects.visible_to(member).exclude(name=Group.EVERYONE).order_by("name")
        fields["groups"].choices = [(group.name, group.name) for group in groups]


def invitations_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    rows = filtered(request, invitations.access_pending(member), "email").order_by("-created_at")
    return page(request, "orgs/invitations.html", tab="invitations", rows=rows, **context)


@member_view
@require_GET
def invitation_list(request: HttpRequest, member: Member) -> HttpResponse:
    return invitations_page(request, member)


@member_view
@form_view
def invite(request: HttpRequest, member: Member) -> HttpResponse:
    def create(values: dict[str, Any]) -> HttpResponse:
        created, link = invitations.create(member, **values)
        return invitations_page(request, member, created=created, link=link)

    check_admin(member, "manage invitations")
    form = InvitationForm(request, member)
    return form.submit(create) or invitations_page(request, member, form=form)


@member_view
@require_POST
def revoke(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    invitations.revoke(member, id)
    return done(request, "Revoked.", member.org.url("invitations"))
