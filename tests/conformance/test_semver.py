"""Version constraints select what real Helm selects."""

import random

import pytest
import yaml

from tests.support.charts import write_chart
from trimtab.compat.semver import Constraint, Version
from trimtab.sandbox.programs import run

OPERATORS = ["", "", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^", "^"]
PRERELEASES = ["", "", "", "", "", "-0", "-1", "-rc.1", "-rc.10", "-rc.2", "-rc", "-a.b"]


def pattern(rng):
    numbers = [rng.choice("0001122xX*") for _ in range(rng.choice([1, 2, 3, 3]))]
    return rng.choice(["", "", "v"]) + ".".join(numbers) + suffix(rng)


def suffix(rng):
    return rng.choice(PRERELEASES) + rng.choice(["", "", "", "+b.1"])


def constraint(rng):
    def term():
        return rng.choice(OPERATORS) + rng.choice(["", "", " "]) + pattern(rng)

    def alternative():
        return rng.choice([" ", ",", " , "]).join(term() for _ in range(rng.choice([1, 1, 2])))

    alternatives = [alternative() for _ in range(rng.choice([1, 1, 2]))]
    if rng.random() < 0.2:
        alternatives[-1] = f"{pattern(rng)} - {pattern(rng)}" + rng.choice(["", f", {term()}"])
        # Helm misreads a range that touches the `||` before it.
        return " || ".join(alternatives)
    return rng.choice(["||", " || "]).join(alternatives)


def helm_allows(folder, constraints, versions):
    template = """rows:
{{- range $constraint := .Values.constraints }}
- "{{ range $.Values.versions }}{{ ternary 1 0 (semverCompare $constraint .) }}{{ end }}"
{{- end }}"""
    values = {"constraints": constraints, "versions": versions}
    write_chart(folder, {"templates/rows.yaml": template, "values.yaml": values})
    done = run("helm", "template", folder, check=False)
    return yaml.safe_load(done.stdout)["rows"] if done.returncode == 0 else done.stderr


def test_generated_constraints_allow_the_same_versions(tmp_path):
    rng = random.Random(7)
    versions = [".".join(rng.choices("0012", k=3)) + suffix(rng) for _ in range(50)]
    versions += ["0.0.0", "v1.2.10", "3.0.0", "01.2.0", "1.2"]
    constraints = [constraint(rng) for _ in range(700)]
    parsed = [Version.parse(version) for version in versions]
    ours = {
        c: "".join(str(int(Constraint.parse(c).allows(v))) for v in parsed) for c in constraints
    }
    rows = helm_allows(tmp_path, constraints, versions)
    assert isinstance(rows, list), rows
    assert ours == dict(zip(constraints, rows, strict=True))


@pytest.mark.parametrize(
    "text", ["latest", "1.2.3.4", ">=1 ||", "==1.0.0", ">=1<2", "1,", "1.xx", "1.0.0-01", "1 2 - 3"]
)
def test_what_helm_cannot_read_is_refused(tmp_path, text):
    assert "constraint" in helm_allows(tmp_path, [text], ["1.0.0"])
    with pytest.raises(ValueError, match="not a version constraint"):
        Constraint.parse(text)
