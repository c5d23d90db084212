"""Each job type's documented example runs, and so does the echo of its params."""

import json

import numpy as np
import pytest
from support.daemon import ROOT

TYPES = sorted(path.stem for path in (ROOT / "api/jobs").glob("*.c"))


@pytest.fixture(scope="module")
def examples(daemon):
    schemas = daemon.get("/v1/openapi.json")["components"]["schemas"]
    log = daemon.post("/v1/datasets", (ROOT / "examples/heater.csv").read_bytes())["id"]
    text = json.dumps({name: schemas[f"{name}.params"]["examples"][0] for name in TYPES}).replace("DATASET", log)
    model = daemon.job("identify", **json.loads(text)["identify"])["id"]
    return json.loads(text.replace('"JOB"', json.dumps(model)))


@pytest.mark.parametrize("name", TYPES)
def test_example_and_its_echo_give_the_same_result(daemon, examples, name):
    request = daemon.contract.document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    daemon.contract.validate(request["schema"], {"type": name, "params": examples[name]}, "the example")
    first = daemon.job(name, **examples[name])
    again = daemon.job(name, **first["params"])
    assert again["params"] == first["params"]
    if name != "sweep":  # whose result names its runs
        np.testing.assert_equal(again["result"] | {"dataset": None}, first["result"] | {"dataset": None})
