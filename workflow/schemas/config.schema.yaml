$schema: https://json-schema.org/draft/2020-12/schema
description: A sweep's configuration. config/README.md explains each key.

# reducelab.catalogue.validation.load_schema adds `backend`, `op`, and each operation's axes.
$defs:
  name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_-]*$"}
  size: {type: [number, string]}
  shape: {type: [array, string, integer], items: {$ref: "#/$defs/size"}}
  position: {type: integer}
  sizes: {type: array, minItems: 1, items: {$ref: "#/$defs/size"}}
  parameters:
    type: object
    propertyNames: {pattern: "^[A-Za-z_][A-Za-z0-9_]*$"}
    additionalProperties:
      type: array
      minItems: 1
      items:
        type: [number, boolean, string]
        pattern: "^[A-Za-z0-9_.:+-]+$"
        description: a plain number or a name. Write 16 for 2^4, or work it out under `defines`
  words: {type: array, items: {type: string}}
  dtype: {enum: [float16, bfloat16, float32, float64, int32, int64]}
  backends: {type: array, minItems: 1, items: {$ref: "#/$defs/backend"}}
  devices: {type: array, minItems: 1, items: {type: string}}
  dataset:
    type: [string, object]
    required: [path]
    additionalProperties: false
    properties:
      path: {type: string}
      key: {type: string}
      column: {type: string}
      columns: {type: array, minItems: 1, items: {type: [string, integer]}}
      shape: {$ref: "#/$defs/shape"}
      row: {type: integer}
      dtype: {$ref: "#/$defs/dtype"}
      y: {$ref: "#/$defs/dataset"}
      index: {$ref: "#/$defs/dataset"}

type: object
required: [experiments]
additionalProperties: false
properties:
  # An experiment may set these for itself.
  <<: &settings
    seed: {type: integer, minimum: 0}
    cell_seconds: {type: number, exclusiveMinimum: 0}
    repeat_seconds: {type: number, exclusiveMinimum: 0}
    run_seconds: {type: number, exclusiveMinimum: 0}
    timeout_seconds: {type: number, exclusiveMinimum: 0}
    search: {type: boolean}
    max_settings: {type: integer, minimum: 5, maximum: 20000}
    cpu_max_n: {$ref: "#/$defs/size"}
  backends: {$ref: "#/$defs/backends"}
  devices: {$ref: "#/$defs/devices"}
  targets:
    type: array
    minItems: 1
    items:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {$ref: "#/$defs/name"}
        backends: {$ref: "#/$defs/backends"}
        devices: {$ref: "#/$defs/devices"}
        gpu_model: {type: [string, integer], pattern: "^[A-Za-z0-9_.-]+$"}
        gpus: {type: integer, minimum: 0}
        <<: &queue
          partition: {type: string, minLength: 1}
          constraint: {type: string, minLength: 1}
          account: {type: [string, integer]}
          qos: {type: string, minLength: 1}
          cpus: {type: integer, minimum: 1}
          minutes: {type: integer, minimum: 1}
          memory_mb: {type: integer, minimum: 1}
          sbatch: {$ref: "#/$defs/words"}
  cluster: {type: object, additionalProperties: false, properties: *queue}
  partial: {type: boolean}
  kernels: {$ref: "#/$defs/words"}
  data: {type: array, items: {$ref: "#/$defs/dataset"}}
  indices: {type: array, items: {$ref: "#/$defs/dataset"}}
  architectures: {type: array, items: {type: string, pattern: "^sm_[0-9]+$"}}
  architecture_variants: {$ref: "#/$defs/words"}
  only: {$ref: "#/$defs/words"}
  experiments:
    type: array
    items:
      type: object
      required: [name, measure]
      additionalProperties: false
      properties:
        <<: *settings
        name: {$ref: "#/$defs/name"}
        question: {enum: [1, 2, 3, 4, 5]}
        op: {$ref: "#/$defs/op"}
        measure: {type: array, minItems: 1, items: {enum: [time, accuracy, determinism, simulation]}}
        backends: {$ref: "#/$defs/backends"}
        variants: {type: array, minItems: 1, items: {type: string}}
        dtypes: {type: array, minItems: 1, items: {$ref: "#/$defs/dtype"}}
        sizes: {$ref: "#/$defs/sizes"}
        datasets: {type: array, minItems: 1, items: {$ref: "#/$defs/dataset"}}
        indices: {type: array, minItems: 1, items: {$ref: "#/$defs/dataset"}}
        caches: {type: array, minItems: 1, items: {enum: [cold, warm]}}
        parameters: {$ref: "#/$defs/parameters"}
        runs: {type: integer, minimum: 2}
        steps: {type: integer, minimum: 2}
        block: {enum: [32, 64, 128, 256, 512, 1024]}
        build_for: {type: array, items: {type: string, pattern: "^compute_[0-9]+$"}}
