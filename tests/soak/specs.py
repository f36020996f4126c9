"""What the workload asks for: a chart with hooks, and the manifests of its parents."""

from dataclasses import dataclass, field

from tests.support.charts import DEPLOYMENT
from tests.support.composites import OWN_NAME, composite
from tests.support.manifests import config_map, helm_release, manifest

NAMESPACE = "soak"
# The two clusters. The Cluster and the Secret that lead to the second have its name.
HUB, REMOTE = "hub", "remote"
RELEASE, COMPOSITE, INSTANCE = "HelmRelease", "Composite", "Tenant"
BLUEPRINT = "blueprint"
_GROUP = "soak.example"

_OBJECTS = """\
{{- if eq .Values.trouble "template" }}{{ fail .Values.token }}{{ end }}
{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
  token: {{ .Values.token | b64enc }}
{{- range .Values.parts }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations: {helm.sh/resource-policy: {{ eq . "kept" | ternary "keep" "none" }}}
data: {change: "{{ $.Values.change }}", chart: "{{ $.Chart.Version }}"}
{{- end }}
"""
# Two creations under one name are two runs for one revision. To its templates, every install is 1.
_HOOKS = """\
{{- $events := dict "pre" "pre-install,pre-upgrade" "post" "post-install,post-upgrade" }}
{{- $revision := .Release.IsInstall | ternary (randNumeric 9) .Release.Revision }}
{{- range $name, $event := set $events "bye" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-v{{ $revision }}-{{ $name }}
  annotations:
    helm.sh/hook: {{ $event }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        sandbox.trimtab.dev/after: "0.5"
        sandbox.trimtab.dev/state: {{ eq $.Values.trouble $name | ternary "failed" "succeeded" }}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: hook}]
{{- end }}
"""
CHART = {
    "values.yaml": {"trouble": "", "after": 0.5},
    "templates/objects.yaml": _OBJECTS,
    "templates/hooks.yaml": _HOOKS,
    "templates/web.yaml": DEPLOYMENT,
}


@dataclass
class Asked:
    kind: str
    name: str
    # Where its objects are.
    site: str
    corrects_drift: bool
    parts: list = field(default_factory=list)
    change: int = 0
    token: str = ""
    trouble: str = ""
    was_restored: bool = False
    # The condition that the third party wrote last.
    theirs: dict = field(default_factory=dict)

    def manifest(self):
        if self.kind == RELEASE:
            return self._release()
        inputs = {"parts": self.parts, "change": str(self.change)}
        if self.kind == INSTANCE:
            return manifest(f"{_GROUP}/v1", INSTANCE, self.name, spec=inputs)
        if self.site == HUB:
            return composite(*_children(), name=self.name, inputs=inputs)
        source, *others = _children()
        children = source | {"placement": "Hub"}, *others
        return composite(*children, name=self.name, inputs=inputs, clusters={})

    def _release(self):
        far = {"kubeConfig": {"secretRef": {"name": REMOTE}}} if self.site == REMOTE else {}
        return helm_release(
            self.name,
            # No interval comes to the aid of drift detection, or of a wake-up that was lost.
            interval="1h" if self.corrects_drift else "15s",
            values={"parts": self.parts, "change": self.change, "trouble": self.trouble},
            valuesFrom=[{"kind": "Secret", "name": f"input-{self.name}"}],
            upgrade={"remediation": {"retries": 1}},
            driftDetection={"mode": "enabled" if self.corrects_drift else "disabled"},
            **far,
        )


def blueprint(revision):
    text = {"type": "string"}
    properties = {"change": text, "parts": {"type": "array", "items": text}}
    schema = {"type": "object", "required": list(properties), "properties": properties}
    defines = {"group": _GROUP, "version": "v1", "kind": INSTANCE, "schema": schema}
    return composite(*_children(revision=revision), name=BLUEPRINT, defines=defines)


def _children(**more):
    derived = manifest("v1", "Secret", OWN_NAME, data={"token": "${source.data.token}"})
    data = {"change": "${inputs.change}", **more}
    return [
        {
            "id": "source",
            "ref": {"apiVersion": "v1", "kind": "Secret", "name": f"input-{OWN_NAME}"},
        },
        {"id": "derived", "template": derived},
        {
            "id": "parts",
            "dependsOn": ["derived"],
            "forEach": "${inputs.parts.filter(p, p != 'kept')}",
            "template": config_map(f"{OWN_NAME}-${{item}}", data),
        },
        {
            "id": "kept",
            "prune": "Keep",
            "includeWhen": "${'kept' in inputs.parts}",
            "template": config_map(f"{OWN_NAME}-kept", data),
        },
    ]
