# databricks bundle deploy --var conf=/Volumes/.../bad_account.yaml --var runs=... --var rows=... --var scores=...
bundle:
  name: obligor

variables:
  conf:
    description: The job's config, on a volume.
  runs:
    description: That config's output folder.
  rows:
    description: The catalog table of this month's rows.
  scores:
    description: The catalog table that gets each month's scores.
  node_type:
    description: The cloud's name for the machines.
    default: i3.xlarge
  cluster:
    description: The cluster of every job.
    type: complex
    default:
      spark_version: 17.3.x-scala2.13
      node_type_id: ${var.node_type}
      num_workers: 2
      data_security_mode: SINGLE_USER

artifacts:
  obligor:
    type: whl
    path: .
    build: python3 -m pip wheel --no-deps --wheel-dir dist .

resources:
  jobs:
    doctor:
      name: obligor doctor
      tasks:
        - task_key: doctor
          new_cluster: ${var.cluster}
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: obligor
            entry_point: task
            parameters: [doctor, "${var.conf}"]
    train:
      name: obligor training
      tasks:
        - task_key: train
          new_cluster: ${var.cluster}
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: obligor
            entry_point: task
            parameters: [run, "${var.conf}"]
    monthly:
      name: obligor monthly scoring
      schedule:
        quartz_cron_expression: 0 0 6 2 * ?
        timezone_id: UTC
      parameters:
        - name: month
          default: "{{job.start_time.iso_date}}"
      job_clusters:
        - job_cluster_key: shared
          new_cluster: ${var.cluster}
      tasks:
        - task_key: score
          job_cluster_key: shared
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: obligor
            entry_point: task
            parameters: [score, "${var.runs}", "table:${var.rows}", "table:${var.scores}", --month, "{{job.parameters.month}}"]
        - task_key: monitor
          depends_on:
            - task_key: score
          job_cluster_key: shared
          libraries:
            - whl: dist/*.whl
          python_wheel_task:
            package_name: obligor
            entry_point: task
            parameters: [monitor, "${var.runs}", "table:${var.rows}", --month, "{{job.parameters.month}}"]

targets:
  default:
    default: true
