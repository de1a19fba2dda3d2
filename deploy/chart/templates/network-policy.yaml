{{- if .Values.networkPolicy.enabled }}
{{- $url := urlParse .Values.prometheus.url }}
{{- $isInCluster := regexMatch `^[^.]+\.[^.]+\.svc(\.|$)` $url.hostname }}
{{- $monitoring := .Values.networkPolicy.monitoringNamespaces | default (list "monitoring") }}
{{- if $isInCluster }}{{ $monitoring = append $monitoring (index (splitList "." $url.hostname) 1) | uniq }}{{ end }}
{{- $expression := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" $monitoring }}
{{- $own := include "capsim.selector" . | fromYaml }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ include "capsim.name" . }}, namespace: {{ quote .Release.Namespace }}}
spec:
  podSelector:
    matchLabels: {{ toJson $own }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector: {matchLabels: {{ toJson $own }}}
        - namespaceSelector: {matchExpressions: [{{ toJson $expression }}]}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: # the API server has no label to select
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ int . }}
        {{- end }}
      {{- with .Values.networkPolicy.apiServerCIDRs }}
      to:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
    - ports: [{port: 8080}]
      to:
        - podSelector: {matchLabels: {{ toJson $own }}}
    - to: # on any port, since a Service's may differ from its pods'
        - namespaceSelector: {matchExpressions: [{{ toJson $expression }}]}
    {{- if not $isInCluster }}
    - ports:
        - port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}
    {{- end }}
{{- end }}
