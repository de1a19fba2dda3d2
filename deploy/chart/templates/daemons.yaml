{{- include "capsim.checks" . }}
{{- $name := include "capsim.name" . }}
{{- $shared := dict "namespace" .Release.Namespace "name" $name "namespaces" .Values.namespaces "services" .Values.services }}
{{- $store := pick (deepCopy .Values.prometheus) "url" "login" "labels" }}
{{- if .Values.prometheus.serviceAccountToken }}{{ $_ := set $store.login "token" "own.service-account/token" }}{{ end }}
{{- $configs := dict "predictor" (dict "prometheus" $store) }}
{{- if .Values.scaler.enabled }}
{{- $_ := set $configs "scaler" (dict "predictor" (printf "http://%s-predictor/predictions" $name)) }}
{{- end }}

{{- range $part, $own := $configs }}
{{- $values := get $.Values $part }}
{{- $config := merge (dict) $own $shared | toPrettyJson }}
{{- $labels := include "capsim.selector" $ | fromYaml | merge (dict "app.kubernetes.io/component" $part) }}
{{- $daemon := dict "root" $ "part" $part "name" (print $name "-" $part) "namespace" $.Release.Namespace "labels" $labels }}
{{- $_ := set $daemon "account" $daemon.name }}
{{- $_ := set $daemon "has_token" true }}
{{- $_ := set $daemon "image" $.Values.image }}
{{- $_ := set $daemon "module" (print "capsim.services.fleet." $part) }}
{{- $_ := set $daemon "config" $config }}
{{- $_ := set $daemon "config_hash" (sha256sum $config | trunc 12) }}
{{- $_ := set $daemon "replicas" $values.replicas }}
{{- $_ := set $daemon "resources" $values.resources }}
{{- /* One after the other, the predictors' starts would outlast `helm --wait`. */}}
{{- $_ := set $daemon "strategy" (dict "rollingUpdate" (dict "maxUnavailable" 0 "maxSurge" "100%")) }}
{{- $_ := set $daemon "login" (eq $part "predictor" | ternary (include "capsim.login" $ | fromYamlArray) list | default list) }}
---
{{- include "capsim.daemon" $daemon }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $daemon.name }}
  namespace: {{ quote $daemon.namespace }}
  {{- include "capsim.labels" $daemon | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $daemon.name }}
  namespace: {{ quote $daemon.namespace }}
  {{- include "capsim.labels" $daemon | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: {{ $daemon.name }}}
{{- end }}

{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "capsim.priorityClass" . }}
description: Keeps capsim on a node that runs short, ahead of the services that it scales.
value: {{ int .Values.priority }}
preemptionPolicy: Never
{{- end }}
