# None is critical: whatever fails, each service keeps its own autoscaler.
groups:
  - name: capsim
    rules:
      - alert: CapsimPredictorAbsent
        expr: absent(capsim_prediction_seconds_count)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No predictor is scraped. Check its pods, the ServiceMonitor's labels and the NetworkPolicy.
      - alert: CapsimNoPrediction
        expr: >-
          count by (capsim_target) (capsim_predicted_replicas)
          unless on (capsim_target) (capsim_predicted_replicas >= 0 and capsim_prediction_age_seconds < 600)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.capsim_target }} has no prediction. Its HPA's Events and the predictor's log say why."
      - alert: CapsimNoLeader
        expr: >-
          count(capsim_policy_info{delivery="floor", acts="true"}) > 0 unless count(capsim_scaler_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No scaler holds the Lease, so every floor stays where it is.
      - alert: CapsimScalerNotFollowing
        expr: >-
          count by (capsim_target) (capsim_scaler_state{capsim_scaler_state=~"failing|unknown|yielded"} == 1)
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "The scaler does not follow the policy of {{ $labels.capsim_target }}. Its /status says why."
      - alert: CapsimGitOpsFight
        expr: sum by (capsim_target) (increase(capsim_scaler_fights_total[90m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A tool keeps resetting the floor of {{ $labels.capsim_target }}. Its HPA's Events give the fix."
      - alert: CapsimKeptFloor
        expr: max by (capsim_target) (capsim_scaler_kept_floor)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.capsim_target }} never goes below {{ $value }}, which another writer set six hours ago or more.
            If that is meant, put it in capsim/base-replicas. If not, run `capsim mode predictive`.
      - alert: CapsimPodResized
        expr: >-
          max by (capsim_target) (capsim_pod_resized == 1 and on (capsim_target) capsim_wanted_replicas)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.capsim_target }} was rendered for other pods. Render its values and ScaledObject again."
