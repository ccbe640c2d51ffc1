"""What a daemon fetches during an upgrade, with its machine's token."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agents import machines
from agents.upgrades import steps
from agents.upgrades.models import Package
from core.errors import NotFound


@require_GET
@never_cache
def package(request: HttpRequest, sha256: str) -> HttpResponse:
    org_id = machines.calling(request).org_id
    found = Package.objects.filter(upgrade__org=org_id, upgrade__sha256=sha256).first()
    if found is None:
        raise NotFound("No upgrade that is under way has this package.")
    return HttpResponse(bytes(found.content), content_type="application/zip")


@require_GET
@never_cache
def sighting(request: HttpRequest, id: str) -> HttpResponse:
    return JsonResponse(steps.sighting(machines.calling(request), id).model_dump())
