"""The city-bikes sample with an OPS history that a test writes."""

import json

from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.samples import CITY_BIKES

#: A few of the sample's tables, by batch in load order.
BATCHES = (
    ("dv/bike-vault", ("hub_trip", "hub_member")),
    ("dv/bike-vault", ("sat_member", "sat_trip_route")),
    ("bv/bike-history", ("member_history",)),
    ("dm/trips", ("f_trips",)),
    ("dm/availability", ("f_station_days",)),
)


def add_night(ops, wave=None, at=None, **durations):
    """Each table takes ten seconds, unless `durations` says otherwise."""
    wave = ops.next_wave(wave, at)
    for model, tables in BATCHES:
        ops.run(model, {table: durations.get(table, 10_000) for table in tables})
    return wave


def bikes_with(ops=None, **settings):
    return Workspace(Settings(**{"home": str(CITY_BIKES), "ops_url": ops and ops.url, **settings}))


def connect_bikes(monkeypatch, ops=None, **extra):
    """Defines the Airflow connection `hop_default`. Without `ops`, it has the sample's own history."""
    if ops:
        database = {"conn_type": "sqlite", "host": ops.url.removeprefix("sqlite:///")}
        monkeypatch.setenv("AIRFLOW_CONN_OPS", json.dumps(database))
        extra.setdefault("ops_conn_id", "ops")
    project = {"conn_type": "hop_project", "extra": {"home": str(CITY_BIKES), **extra}}
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", json.dumps(project))
