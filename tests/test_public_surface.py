"""What programs may rely on. A line of `public_surface.json` is never removed; new ones are added on purpose.

To add them: `python -m tests.test_public_surface`.
"""

import enum
import importlib
import inspect
import json
import pkgutil
import tempfile
from pathlib import Path

import click

from hop_lineage_provider import get_provider_info
from hop_lineage_provider.cli.main import cli
from tests.support.command import hop_lineage_json
from tests.support.projects import edit
from tests.support.samples import CITY_BIKES, COFFEE_ROASTER, writable_copy

PINNED = Path(__file__).with_name("public_surface.json")
DOCUMENTED = (
    "assets.table_asset",
    "assets.hop_file",
    "macros.hop_wave_id",
    "hooks.HopProjectHook.workspace",
    "hooks.LineageBackendHook.lineage",
    "hooks.LineageBackendHook.send",
    "hooks.LineageBackendHook.delete_events",
    "hooks.HopOpsHook.slow_loads",
    "hooks.HopOpsHook.overview",
)
INTERNAL = {*dir(tuple), "other_writers", "starts", "layers"}
TRIGGERS = {
    "seed.LineageSeedTrigger": ("views", "source", "group"),
    "upstream_freshness.UpstreamFreshnessTrigger": ("awaited", "since"),
}


def python_names():
    for package in ("api", "hooks", "operators", "sensors"):
        module = importlib.import_module(f"hop_lineage_provider.{package}")
        for name in module.__all__:
            found = getattr(module, name)
            yield f"{package}.{name}"
            if isinstance(found, enum.EnumType):
                yield from (f"{package}.{name}.{member}" for member in found.__members__)
            else:
                yield from arguments(found.__init__ if inspect.isclass(found) else found, f"{package}.{name}")
    for path in DOCUMENTED:
        yield from (path, *arguments(pkgutil.resolve_name(f"hop_lineage_provider.{path}"), path))


def arguments(function, path):
    for at, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name not in ("self", "watch", "outside", "connections") and one.kind is not one.VAR_KEYWORD:
            place = "" if one.kind is one.KEYWORD_ONLY else f"{at}: "
            yield f"{path}({place}{one.name}{'' if one.default is one.empty else '='})"


def stored_by_airflow():
    """Import paths and arguments that are in Airflow's database, or in a serialized Dag."""
    info = get_provider_info()
    plugin = "hop_lineage_provider.plugin.HopLineagePlugin"
    for path in (plugin, *info["extra-links"], *(one["hook-class-name"] for one in info["connection-types"])):
        found = pkgutil.resolve_name(path)
        yield f"stored {found.__module__}.{found.__name__}"
    yield from (f"macro {macro.__name__}" for macro in pkgutil.resolve_name(plugin).macros)
    for path, own in TRIGGERS.items():
        given = dict.fromkeys(("hop_conn_id", "home", "poke_interval", "deadline", "silent_fail", *own))
        stored, names = pkgutil.resolve_name(f"hop_lineage_provider.triggers.{path}")(**given).serialize()
        yield from (f"stored {stored}({name})" for name in names)


def result_attributes(folder):
    from hop_lineage_provider import api

    workspace = api.Workspace(api.Settings(home=str(CITY_BIKES)))
    changed = writable_copy(CITY_BIKES, folder / "renamed")
    edit(changed / "models/bike-rules.hbv", "AS overtime_charge", "AS late_fee")
    results = {
        "export_lineage": (api.export_lineage(workspace, [str(folder / "sent")]), "receipts"),
        "evaluate_view": (api.evaluate_view(workspace, "f_payments-sources", "models"), "nodes"),
        "check_seeds": (api.check_seeds(workspace, source="models"), "checks"),
        "trace_column": (api.trace_column(workspace, "trip_charges.overtime_charge"), "path"),
        "find_impact": (api.find_impact(workspace, "rentals-members.email"), "affected"),
        "find_drift": (api.find_drift(workspace, str(changed)), "changes"),
    }
    for function, (result, main_part) in results.items():
        part = getattr(result, main_part)
        inner = part[0] if type(part) in (list, tuple) else part
        for path, value in ((f"api.{function}()", result), (f"api.{function}().{main_part}", inner)):
            yield from (f"{path}.{name}" for name in dir(value) if name[0] != "_" and name not in INTERNAL)


def command_lines(command=cli, path="hop-lineage"):
    yield path
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", [""])
        options = parameter.opts if isinstance(parameter, click.Option) else ()
        yield from (f"{path} {option} {choice}".strip() for option in options for choice in choices)
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_lines(command.get_command(None, name), f"{path} {name}")


def settings():
    info = get_provider_info()
    for form in info["connection-types"]:
        yield from (f"connection {form['connection-type']} {name}" for name in form.get("conn-fields", {}))
    yield from (f"[hop_lineage] {name}" for name in info["config"]["hop_lineage"]["options"])


def keys_in(value, path):
    if isinstance(value, list):
        yield from (key for item in value for key in keys_in(item, f"{path}[]"))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from (f"{path}.{name}", *keys_in(inner, f"{path}.{name}"))


def json_keys(folder):
    from fastapi.testclient import TestClient

    from hop_lineage_provider.api import Settings
    from hop_lineage_provider.web.local import local_app

    changed = writable_copy(CITY_BIKES, folder)
    edit(changed / "models/bike-rules.hbv", "AS overtime_charge", "AS late_fee")
    edit(changed / "views/dock-telemetry.hlv", "<logicalTable>", "<logicalTable>no_")
    commands = {
        "export": (0, "--to", folder / "events"),
        "view": (0, "f_payments-sources"),
        "check": (1,),
        "trace": (0, "trip_charges.late_fee"),
        "impact": (0, "rentals-members.email"),
        "diff": (1, CITY_BIKES),
        "search": (0, "trip"),
        "backends": (0,),
        "doctor": (1,),
        "ops slow": (1,),
        "ops report": (0,),
    }
    for name, (status, *arguments) in commands.items():
        yield from keys_in(
            hop_lineage_json(*name.split(), *arguments, "--project", changed, status=status), f"json {name} "
        )
    of_pipelines = {
        "pipelines": (0,),
        "view": (0, "roast_plan-upstream"),
        "trace": (0, "dw.dim_customer.email_hash"),
        "impact": (0, "shop.customers.email"),
        "ops slow": (1,),
    }
    for name, (status, *arguments) in of_pipelines.items():
        found = hop_lineage_json(*name.split(), *arguments, "--project", COFFEE_ROASTER, status=status)
        yield from keys_in(found, f"json {name} ")
    client = TestClient(local_app(Settings(home=str(CITY_BIKES))), base_url="http://127.0.0.1")
    yield from keys_in(client.get("/api/views").raise_for_status().json(), "GET /api/views ")


def surface(folder):
    python = {*python_names(), *result_attributes(folder), *stored_by_airflow()}
    return {*python, *command_lines(), *settings(), *json_keys(folder)}


def test_nothing_public_is_lost_or_added_by_accident(tmp_path):
    pinned, today = set(json.loads(PINNED.read_text())), surface(tmp_path)
    assert sorted(pinned - today) == [], "Programs rely on these."
    assert sorted(today - pinned) == [], "If these are meant to stay for ever, pin them."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = {*json.loads(PINNED.read_text()), *surface(Path(scratch))}
    PINNED.write_text(json.dumps(sorted(lines), indent=0) + "\n")
