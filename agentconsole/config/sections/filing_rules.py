from agentconsole.config.section import RESOURCES, Applying, Section, Values, fields_of
from knowledge.library import filing
from knowledge.library.models import FilingRule
from knowledge.library.schemas import FilingRuleIn


def save(applying: Applying, rule: FilingRule | None, values: Values) -> FilingRule:
    present = fields_of(rule, FilingRuleIn) if rule else {}
    return filing.save_rule(applying.member, rule, present | values)


SECTIONS = [
    Section(
        key="filing_rules",
        noun="filing rule",
        order=RESOURCES + 50,
        entry=FilingRuleIn,
        identity=("subject",),
        rows=FilingRule.objects.visible_to,
        show=lambda member, rule: fields_of(rule, FilingRuleIn),
        save=save,
    )
]
