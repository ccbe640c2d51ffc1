from agents import repositories


def fill(team, private, values):
    repositories.create_repository(team.member, {"url": "https://example.com/side-project"})
    team.add_room("standup", "public", team.member, agents=())
    return {}
