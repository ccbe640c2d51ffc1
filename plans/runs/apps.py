from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "plans.runs"
    label = "plan_runs"
