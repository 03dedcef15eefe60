# Makes a table, fits it with each learning rate, then trains and evaluates the best for longer.
#
#   id=$(jq submit examples/workflow/sweep.yaml -p rates='[0.1, 0.001]')
#   jq-worker --until-idle
#   jq result "$id" parameters.lr
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: sweep
spec:
  entrypoint: main
  onExit: notify
  arguments:
    parameters:
      - {name: rates, value: "[0.1, 0.01, 0.001]"}
      - {name: epochs, value: 20}

  templates:
    - name: main
      dag:
        tasks:
          - name: prepare
            template: prepare
          - name: try
            depends: prepare
            template: train
            withParam: "{{workflow.parameters.rates}}"
            arguments:
              parameters: [{name: lr, value: "{{item}}"}]
              artifacts: &table
                - {name: table, from: "{{tasks.prepare.outputs.artifacts.table}}"}
          - name: pick
            depends: try
            template: pick
            arguments:
              parameters: [{name: losses, value: "{{tasks.try.outputs.parameters.val_loss}}"}]
          - name: train
            depends: pick
            template: train
            arguments:
              parameters:
                - {name: lr, value: "{{tasks.pick.outputs.result}}"}
                - {name: epochs, value: "{{workflow.parameters.epochs}}"}
              artifacts: *table
          - name: evaluate
            depends: train
            template: evaluate
      outputs:
        parameters:
          - {name: lr, valueFrom: {parameter: "{{tasks.pick.outputs.result}}"}}
        artifacts:
          - {name: model, from: "{{tasks.train.outputs.artifacts.checkpoint}}"}

    - name: prepare
      script:
        command: [python3]
        source: |
          with open("/tmp/table.csv", "w") as table:
              print("x,y", file=table)
              for step in range(500):
                  print(f"{step / 500},{3 * step / 500 + 1}", file=table)
      outputs:
        artifacts: [{name: table, path: /tmp/table.csv}]

    - name: train
      inputs:
        parameters: [{name: lr}, {name: epochs, default: 2}]
        artifacts: [{name: table}]
      plugin:
        jobq:
          job: train
          params:
            model: linear
            optimizer: sgd
            data: "{{inputs.artifacts.table.path}}"
            target: y
            lr: "{{inputs.parameters.lr}}"
            epochs: "{{inputs.parameters.epochs}}"

    - name: pick
      inputs:
        parameters: [{name: losses}]
      script:
        command: [python3]
        source: |
          losses = map(float, {{inputs.parameters.losses}})
          print(min(zip(losses, {{workflow.parameters.rates}}))[1])

    - name: evaluate
      plugin:
        jobq: {job: evaluate}

    - name: notify
      container:
        command: [echo, "{{workflow.name}}: {{workflow.status}} after {{workflow.duration}} s"]
