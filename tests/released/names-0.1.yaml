# What the README, docs/, examples/ and --help of release 0.1 show. Nothing is ever taken off these lists.
imports:
- capsim:CapsimError
- capsim:CapsimWarning
- capsim:InputError
- capsim:Runs
- capsim.control
- capsim.control.agent
- capsim.control.agent:Agent
- capsim.control.forecasting
- capsim.control.forecasting:Forecaster
- capsim.control.forecasting:create_forecaster
- capsim.control.policy
- capsim.control.policy:Decision
- capsim.control.policy:Observation
- capsim.control.policy:Policy
- capsim.gym
- capsim.gym:AverageSlowDownReward
- capsim.gym:Baseline
- capsim.gym:CombineMachinJobWrapper
- capsim.gym:CombineMachineJobWrapper
- capsim.gym:DiscreteActionWrapper
- capsim.gym:Packer
- capsim.gym:QueueWrapper
- capsim.gym:Random
- capsim.gym:SJF
- capsim.gym:ScheduleFromSelectedTimeWrapper
- capsim.gym:SlowdownReward
- capsim.gym:Tetris
- capsim.gym:allowed_action
- capsim.gym:deeprm_setting
- capsim:read_runs
- capsim:read_trace
- capsim.report.figures
- capsim.report.figures:COLOURS
- capsim.report.figures:COLUMN_WIDTH
- capsim.report.figures:DASHES
- capsim.report.figures:paper_style
- capsim.report.figures:save_figure
- capsim.report.statistics
- capsim.report.statistics:mean_interval
- capsim.report.statistics:paired_interval
- capsim:run
- capsim.scheduling
- capsim.scheduling:AddNode
- capsim.scheduling:Annotate
- capsim.scheduling:Bind
- capsim.scheduling:Config
- capsim.scheduling:Cordon
- capsim.scheduling:DEFAULT_PREDICATES
- capsim.scheduling:Delete
- capsim.scheduling:Drain
- capsim.scheduling:Event
- capsim.scheduling:Extender
- capsim.scheduling:ExtenderArgs
- capsim.scheduling:FailNode
- capsim.scheduling:FailPod
- capsim.scheduling:FilterResult
- capsim.scheduling:GenericScheduler
- capsim.scheduling:Incurable
- capsim.scheduling:KUBE_PRIORITIZERS
- capsim.scheduling:Metrics
- capsim.scheduling:Node
- capsim.scheduling:NodeInfo
- capsim.scheduling:NodeTable
- capsim.scheduling:Pod
- capsim.scheduling:Prioritizer
- capsim.scheduling:PriorityQueue
- capsim.scheduling:Recorder
- capsim.scheduling:RecoverNode
- capsim.scheduling:RemoveNode
- capsim.scheduling:Replay
- capsim.scheduling:Scheduler
- capsim.scheduling:Simulation
- capsim.scheduling:Submit
- capsim.scheduling:Submitter
- capsim.scheduling:Terminate
- capsim.scheduling:Uncordon
- capsim.scheduling:Update
- capsim.scheduling:VectorPredicate
- capsim.scheduling:VectorPrioritizer
- capsim.scheduling:create_scheduler
- capsim.scheduling.files
- capsim.scheduling.files:read_workload
- capsim.scheduling:make_node
- capsim.scheduling:make_pod
- capsim.scheduling:save_workload
- capsim.settings
- capsim.settings:Duration
- capsim.settings:Settings
- capsim:sweep
environments:
- capsim/Autoscale-v0
- capsim/Cluster-discrete-v0
- capsim/Cluster-discrete-v1
- capsim/Cluster-scheduled-v0
- capsim/Cluster-v0
- capsim/Cluster-v1
entry_point_groups:
- capsim.forecasters
- capsim.policies
commands:
  capsim: [--version, --install-completion, --show-completion]
  capsim run: [--mode, -mode, --backend, --dry-run, --seed, --repeats, --equal-cost, --jobs, --price, --fail-if,
    --set, --settings, --manifest, --target, --out, --no-plot, --plot-format, --json, --context, --namespace, -n,
    --yes, -y, --home, --node-image, --grafana, --no-grafana, --base-image, --image, --registry, --pull-secret]
  capsim sweep: [--vary, --mode, -mode, --seed, --repeats, --equal-cost, --price, --set, --settings, --manifest,
    --target, --out, --no-plot, --plot-format, --format, --json, --jobs, --dask]
  capsim tune: [--mode, -mode, --budget, --seed, --repeats, --hold-out, --set, --settings, --manifest, --target,
    --jobs, --dask, --out, --no-plot, --plot-format, --json]
  capsim scenarios: [--json]
  capsim compare: [--format, --brief, --equal-cost, --jobs, --price, --fail-if, --json]
  capsim plot: [--output, -o, --view, --title, --equal-cost, --jobs, --json]
  capsim report: [--output, -o, --title, --equal-cost, --jobs, --price, --json]
  capsim size: [--rps, --service-time, --slo, --routing, --distribution, --variation, --arrivals, --connections,
    --max-utilization, --json]
  capsim backtest: [--horizon, --forecaster, --column, --unit, --step, --time-column, --timezone, --date-order,
    --decimal, --json]
  capsim calibrate: [--prometheus, --deployment, --query, --since, --until, --step, --cpu-query, --replicas-query,
    --token-file, --manifest, --set, --output, -o, --json]
  capsim validate: [--settings, --set, --repeats, --output, -o, --json]
  capsim doctor: [--json, --home]
  capsim deploy: [--scenario, --policy, --observe, --render, --set, --settings, --manifest, --target, --context,
    --namespace, -n, --yes, -y, --home, --node-image, --grafana, --no-grafana, --base-image, --image, --registry,
    --pull-secret]
  capsim undeploy: [--context, --namespace, -n, --yes, -y, --home]
  capsim mode: [--hpa, --context, --namespace, -n, --yes, -y, --home]
  capsim image: [--scenario, --policy, --registry, --base-image]
  capsim schedule: [--pods, --scheduler, --queue, --priority, --run-time, --unpin, --keep-nodes, --duration, --out,
    --no-plot, --plot-format, --json]
  capsim trace show: [--column, --unit, --step, --time-column, --timezone, --date-order, --decimal, --output, -o,
    --json]
  capsim trace fetch: [--prometheus, --query, --since, --until, --step, --column, --unit, --token-file, --output,
    -o, --json]
  capsim hpa replay: []
  capsim cluster up: [--workers, --home, --node-image, --image]
  capsim cluster status: [--context, --namespace, -n, --home, --json]
  capsim cluster down: [--home]
  capsim maint set: [--context, --yes, -y, --home]
  capsim maint clear: [--context, --yes, -y, --home]
  capsim maint status: [--json, --context, --home]
  capsim maint check: [--json, --home, --base-image, --image]
  capsim gym bench: [--loads, --job-sets, --seed, --out, --no-plot, --plot-format, --json]

# Removed on purpose, each with the words in which CHANGELOG.md says so.
removed:
  capsim/Autoscale-v0: "`capsim/Autoscale-v0`"
  capsim/Cluster-v0: "`capsim/Cluster-v0`"
  capsim/Cluster-v1: "`capsim/Cluster-v1`"
  capsim/Cluster-discrete-v0: "`Cluster-discrete-v0`"
  capsim/Cluster-discrete-v1: "`Cluster-discrete-v1`"
  capsim/Cluster-scheduled-v0: "`Cluster-scheduled-v0`"
  capsim.control.policy.Decision.cpu_target: "`Decision.cpu_target`"
  capsim.control.policy.Policy.sets_cpu_target: "`sets_cpu_target`"
  capsim.control.agent.Agent.cpu_target: "an agent's `cpu_target`"
  policies.adaptive.backstop: "`policies.adaptive.backstop`"
  policies.adaptive.stand_back: "`stand_back`"
