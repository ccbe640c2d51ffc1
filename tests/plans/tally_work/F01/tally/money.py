"""Amounts are whole cents, so that sums are exact."""

from decimal import Decimal, InvalidOperation


def show(cents: int) -> str:
    return f"{cents / 100:,.2f}"


def parse(text):
    try:
        return int(Decimal(text.replace(",", "")) * 100)
    except InvalidOperation:
        raise ValueError(f"Not an amount: {text}") from None
