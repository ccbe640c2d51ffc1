from agents import agents


def fill(team, private, values):
    for description in ("As it was.", ""):
        agents.update_agent(team.editor, team.agent, {"description": description})
    return {"earlier": team.agent.versions.count() - 1}
