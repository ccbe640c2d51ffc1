"""Page responses. One URL serves the whole shell to a browser and only the panes to htmx."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence, Sized
from functools import reduce
from operator import or_
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.db import OperationalError, connection
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.http import require_http_methods

from core.errors import (
    Conflict,
    Crash,
    Forbidden,
    Invalid,
    NotFound,
    Refusal,
    TooLarge,
    Unavailable,
)

log = logging.getLogger(__name__)

MAX_LISTED = 1000
MAX_FILTER_CHARS = 200

Rows = TypeVar("Rows", bound=QuerySet[Any])

form_view = require_http_methods(["GET", "POST"])


def is_refresh(request: HttpRequest) -> bool:
    """Whether the browser wants only the page's live regions, after a hint."""
    return "X-Live-Refresh" in request.headers


def from_script(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers or is_refresh(request)


def page(request: HttpRequest, template: str, /, **context: Any) -> HttpResponse:
    is_fragment = from_script(request) and "HX-History-Restore-Request" not in request.headers
    context["base"] = "shell/fragment.html" if is_fragment else "shell/page.html"
    context["is_refresh"] = is_refresh(request)
    form = context.get("form")
    response = render(request, template, context, status=422 if form and form.errors else 200)
    add_never_cache_headers(response)  # Transcripts must not outlive a sign-out.
    return response


def done(request: HttpRequest, toast: str, url: str) -> HttpResponse:
    messages.success(request, toast)
    return redirect(url)


def stay(toast: str = "") -> HttpResponse:
    """For a button whose effect arrives over the socket."""
    return JsonResponse({"detail": toast}, headers={"HX-Reswap": "none", "HX-Push-Url": "false"})


class Form(forms.Form):
    def __init__(
        self,
        request: HttpRequest,
        *,
        editing: dict[str, Any] | None = None,
        fields: Mapping[str, forms.Field] | None = None,
        **options: Any,
    ) -> None:
        """`editing` holds the stored values, for a form that changes something shared.

        `fields` are those whose choices depend on who is asking.
        """
        options.setdefault("initial", editing)
        super().__init__(request.POST if request.method == "POST" else None, **options)
        self.fields.update(fields or {})
        stored = repr([editing.get(name) for name in self.fields]) if editing else ""
        self.stamp = stored and hashlib.sha256(stored.encode()).hexdigest()

    def clean(self) -> None:
        if self.stamp and self.data.get("stamp", self.stamp) != self.stamp:
            raise forms.ValidationError(
                "Someone changed this while your form was open. Reload to see their change, "
                "or save again to replace it."
            )

    def submit(self, action: Callable[[dict[str, Any]], HttpResponse]) -> HttpResponse | None:
        """Runs the action on valid input; a refusal of that input lands beside its field."""
        if not self.is_valid():
            return None
        try:
            return action(dict(self.cleaned_data))
        except (Invalid, Conflict, TooLarge) as refusal:
            self.add_error(refusal.field if refusal.field in self.fields else None, str(refusal))
            return None


def text_area(label: str, rows: int, help_text: str = "", **attrs: str) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, **attrs})
    return TextField(label=label, required=False, help_text=help_text, widget=widget)


def picker(
    label: str, choices: Sequence[tuple[str, str]], help_text: str = ""
) -> forms.MultipleChoiceField:
    widget = forms.CheckboxSelectMultiple
    return forms.MultipleChoiceField(
        label=label, choices=choices, help_text=help_text, required=False, widget=widget
    )


def number(text: str | None) -> int:
    """From a query string. Anything but a number counts as none."""
    return int(text) if text and text.isdecimal() and len(text) < 16 else 0


def filter_words(request: HttpRequest, name: str = "q") -> str:
    """What was typed into a list's filter. A page's second list has another `name`."""
    return request.GET.get(name, "").strip()[:MAX_FILTER_CHARS]


def filtered(request: HttpRequest, rows: Rows, *fields: str, name: str = "q") -> Rows:
    """Those that have the filter's words in one of these fields."""
    words = filter_words(request, name)
    if not words:
        return rows
    return rows.filter(reduce(or_, (Q(**{f"{field}__icontains": words}) for field in fields)))


class Stretch:
    """As much of a list as is asked for, where a link at its end asks for `step` more."""

    def __init__(self, request: HttpRequest, step: int) -> None:
        self.step = step
        self.limit = min(number(request.GET.get("limit")), MAX_LISTED) or step

    def next_limit(self, found: Sized) -> int | None:
        """Fetch one row beyond `limit` for this. None if there is to be no link."""
        return self.limit + self.step if self.limit < len(found) <= MAX_LISTED else None


class TextField(forms.CharField):
    def to_python(self, value: Any) -> str:
        # Browsers send CRLF, which a shell would read as part of each command.
        return str(super().to_python(value)).replace("\r\n", "\n")


def refuse(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if from_script(request) or request.path.startswith(("/api/", "/daemon/", "/mcp")):
        return JsonResponse({"detail": str(refusal)}, status=refusal.status)
    context = {"message": str(refusal), "status": refusal.status}
    return render(request, "error.html", context, status=refusal.status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, NotFound("There is nothing at this address."))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refuse(request, Forbidden(f"Load the page again, then try once more. {reason}"))


def unreadable(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig | TooManyFilesSent):
        return refuse(
            request, TooLarge("This is more text, or more files, than a request may hold.")
        )
    return refuse(request, Refusal("The server could not read this request."))


def crashed(request: HttpRequest) -> HttpResponse:
    return refuse(request, Crash("The server failed. Its log has the details."))


class RefusalMiddleware(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: object, _: object, named: dict[str, object]
    ) -> HttpResponse | None:
        """No row has an id this large, and SQLite cannot even be asked for a reference to one."""
        if any(isinstance(value, int) and value >= 2**63 for value in named.values()):
            return refuse(request, NotFound("There is nothing at this address."))
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError) and "is locked" in str(error):
            error = Unavailable("The database is busy with a long change. Try again shortly.")
        elif isinstance(error, OperationalError) and connection.vendor == "postgresql":
            log.warning("PostgreSQL did not answer: %s", error)
            error = Unavailable("The database is not answering. Try again shortly.")
        return refuse(request, error) if isinstance(error, Refusal) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == 405 and request.path.startswith("/api/"):
            response.content = json.dumps({"detail": f"This route does not take {request.method}."})
            response["Content-Type"] = "application/json"
        return response
