"""A form's field for a time that is stored in seconds."""

from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Model

UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def in_words(seconds: int) -> str:
    unit = next(unit for unit, size in UNITS.items() if seconds % size == 0)
    count = seconds // UNITS[unit]
    return f"{count} {unit}{'' if count == 1 else 's'}" if seconds else "0"


class DurationField(forms.FloatField):
    """Shown in a unit that suits it. Its default and its limits are those of the model's field."""

    def __init__(
        self, model: type[Model], name: str, label: str, unit: str, help_text: str = ""
    ) -> None:
        stored: Any = model._meta.get_field(name)
        super().__init__(
            label=f"{label} ({unit}s)",
            help_text=help_text,
            initial=stored.default,
            required=not stored.null,
            min_value=0,
            max_value=10**7,
        )
        self.unit = UNITS[unit]
        limits = {type(check): check.limit_value for check in reversed(stored.validators)}
        self.least, self.most = limits[MinValueValidator], limits[MaxValueValidator]

    def clean(self, value: Any) -> int | None:
        if (given := super().clean(value)) is None:
            return None
        seconds = round(float(given) * self.unit)
        if not self.least <= seconds <= self.most:
            raise forms.ValidationError(
                f"This must be between {in_words(self.least)} and {in_words(self.most)}."
            )
        return seconds

    def prepare_value(self, value: Any) -> Any:
        return f"{value / self.unit:.7g}" if isinstance(value, int) else value
