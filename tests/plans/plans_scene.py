def fill(team, private, values):
    return {}
