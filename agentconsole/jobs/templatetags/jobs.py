from django import template

from agentconsole.jobs import catalogue

register = template.Library()


@register.simple_tag
def job_templates() -> list[catalogue.Template]:
    """For the “New agent” page, whose view lies in a lower layer."""
    return catalogue.every_template()
