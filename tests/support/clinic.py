"""A load history for the bridges-and-maps sample, with the names that Hop gives its pipelines."""

from tests.support.ops_rows import sqlite_ops

#: By layer and table: the pipeline's name and its element type. `pet_history` is loaded in parts, unmeasured.
_PIPELINES = {
    "dv": {"hub_pet": ("hub-hub_pet-pets", "hub"), "sat_pet": ("sat-sat_pet-pets", "satellite")},
    "bv": {
        "map_owner": ("bv-identity-map_owner", "identity-map"),
        "owner_history": ("bv-scd2-owner_history-owner_history", "scd2"),
        "bridge_owner_vet": ("bv-bridge-bridge_owner_vet", "bridge"),
        "vet_mailing": ("bv-biz-vet_mailing", "BUSINESS_TABLE"),
    },
    "dm": {"bridge_owner_vet": ("dm-bridge-b_owner_vet", "bridge")},
}


def clinic_history(folder):
    """Five nights of ten seconds a table. In the last, the Business Vault's bridge takes a minute."""
    ops = sqlite_ops(folder)
    for night in range(5):
        ops.next_wave()
        for layer, pipelines in _PIPELINES.items():
            slow = {"bridge_owner_vet": 60_000} if (night, layer) == (4, "bv") else {}
            run = ops.run(f"{layer}/clinic", dict.fromkeys(pipelines, 10_000) | slow)
            ops.sql(
                *(
                    f"UPDATE load_pipeline_metric SET pipeline_name = '{at:04}-{name}', "
                    f"element_type = '{kind}' WHERE run_id = '{run}' AND element_name = '{table}'"
                    for at, (table, (name, kind)) in enumerate(pipelines.items(), 1)
                )
            )
    return ops
