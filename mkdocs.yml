site_name: capsim
strict: true
use_directory_urls: false # so that site/ can be read without a server; only search needs one
hooks: [tools/manual/site.py]

theme:
  name: material
  font: false # it would come from another host
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as GitHub makes anchors

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - README.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/traffic.md
      - how-to/tune.md
      - how-to/scan.md
      - how-to/calibrate.md
      - how-to/live.md
      - how-to/deploy.md
      - how-to/write-a-policy.md
      - how-to/paper.md
      - how-to/troubleshooting.md
  - Reference:
      - reference/cli.md
      - reference/commands.md
      - reference/scenarios.md
      - reference/settings.md
      - reference/traffic.md
      - reference/manifests.md
      - reference/autoscalers.md
      - reference/policies.md
      - reference/scaler.md
      - reference/output.md
      - reference/report.md
      - reference/api.md
      - reference/scheduling.md
      - reference/gym.md
      - reference/glossary.md
  - Method:
      - method/comparison.md
      - method/tuning.md
      - method/scanning.md
      - method/forecasting.md
      - method/simulator.md
      - method/nodes.md
      - method/live.md
      - method/results.md
      - method/fidelity.md
      - method/performance.md
      - method/alternatives.md
      - method/architecture.md
