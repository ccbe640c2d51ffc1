from tally import money


def draw(totals):
    return "\n".join(f"{name:<10}{money.show(cents):>10}" for name, cents in totals.items())
