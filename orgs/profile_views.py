"""A person's own name, ways of signing in, organisations and API tokens."""

from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from core.pages import Form, done, form_view, page
from orgs import accounts, identities, members, providers, throttle
from orgs.access import member_view, reload_at
from orgs.models import Member
from orgs.sign_in import CAME_BY_LINK, offers, password_field


class NameForm(Form):
    name = forms.CharField(required=False, help_text="Shown instead of your address.")


class PasswordForm(Form):
    current = password_field("Current password", "current-password")
    password = password_field("New password", "new-password", "At least 8 characters.")


class TokenForm(Form):
    name = forms.CharField(
        help_text="What will use it. It can do whatever you can.",
        widget=forms.TextInput({"autofocus": True}),
    )


def profile_page(request: HttpRequest, member: Member, **context: Any) -> HttpResponse:
    return page(
        request,
        "orgs/profile.html",
        tokens=member.tokens.order_by("-pk"),
        identities=[
            (identity, providers.title(identity.provider), identities.works(identity))
            for identity in member.user.identities.order_by("pk")
        ],
        providers=providers.enabled().values(),
        offers=offers(request),
        **context,
    )


@member_view
@form_view
def profile(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        accounts.rename(member, values["name"])
        return done(request, "Saved.", request.path)

    form = NameForm(request, initial={"name": member.user.name})
    return form.submit(save) or profile_page(request, member, form=form)


@member_view
@form_view
def set_password(request: HttpRequest, member: Member) -> HttpResponse:
    def save(values: dict[str, Any]) -> HttpResponse:
        with throttle.guess(throttle.Limit(f"current password of {member.user_id}", 10)):
            accounts.set_password(member, **values)
        request.session.pop(CAME_BY_LINK, None)
        update_session_auth_hash(request, member.user)
        return done(request, "Your password is set.", member.org.url("profile"))

    form = PasswordForm(request)
    if request.session.get(CAME_BY_LINK) or not member.user.has_usable_password():
        del form.fields["current"]
    next(iter(form.fields.values())).widget.attrs["autofocus"] = True
    return form.submit(save) or profile_page(request, member, form=form, dialog="password")


@member_view
@form_view
def create_token(request: HttpRequest, member: Member) -> HttpResponse:
    def create(values: dict[str, Any]) -> HttpResponse:
        _, value = accounts.create_token(member, values["name"])
        return profile_page(request, member, new_token=value, dialog="token")

    form = TokenForm(request)
    return form.submit(create) or profile_page(request, member, form=form, dialog="token")


@member_view
@require_POST
def revoke_token(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    accounts.revoke_token(member, id)
    return done(request, "Revoked.", member.org.url("profile"))


@member_view
@require_POST
def unlink(request: HttpRequest, member: Member, id: int) -> HttpResponse:
    identities.unlink(member, id)
    update_session_auth_hash(request, member.user)
    return done(request, "Unlinked.", member.org.url("profile"))


@member_view
@require_POST
def leave(request: HttpRequest, member: Member) -> HttpResponse:
    members.leave(member)
    return reload_at(request, reverse("front-door"))
