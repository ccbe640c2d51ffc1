"""Amounts are whole cents, so that sums are exact."""


def show(cents: int) -> str:
    return f"{cents / 100:,.2f}"
