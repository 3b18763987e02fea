$schema: https://json-schema.org/draft/2020-12/schema
description: A variant's manifest, kernel.yaml. docs/kernels.md explains each key.

# reducelab.catalogue.validation.load_schema adds `backend`, `op`, and each backend's section.
$defs:
  expression: {type: [string, number]}
  dimensions:
    type: [string, integer, array]
    items: {$ref: "#/$defs/expression"}
    minItems: 1
    maxItems: 3
  expressions:
    type: object
    additionalProperties: {$ref: "#/$defs/expression"}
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
  clear: {enum: [always, once, never]}
  type:
    enum: [input, accumulator, result, float16, bfloat16, float32, float64, bool,
           int8, int16, int32, int64, uint8, uint16, uint32, uint64]
  argument:
    type: [string, object]
    additionalProperties: false
    minProperties: 1
    dependentRequired: {scalar: [type], type: [scalar]}
    properties:
      local: {$ref: "#/$defs/expression"}
      scalar: {$ref: "#/$defs/expression"}
      type: {$ref: "#/$defs/type"}
  # Keys that may also stand in a section that is named for a backend.
  section:
    type: object
    additionalProperties: false
    properties: &launch
      about: {type: string}
      repeats: {enum: [never, runs, launches, devices]}
      dtypes:
        type: array
        items: {enum: [float16, bfloat16, float32, float64, int32, int64]}
      accumulator:
        enum: [input, single, wide, float16, bfloat16, float32, float64, int32, int64]
      accumulator_name: {type: string}
      result:
        enum: [input, accumulator, float16, bfloat16, float32, float64, int32, int64]
      needs: {$ref: "#/$defs/words"}
      requires:
        type: array
        items:
          type: object
          required: [that, reason]
          additionalProperties: false
          properties:
            that: {$ref: "#/$defs/expression"}
            reason: {type: string}
      parameters: {$ref: "#/$defs/parameters"}
      raw_bits: {type: boolean}
      fma: {type: boolean}
      flags: {$ref: "#/$defs/words"}
      defines: {$ref: "#/$defs/expressions"}
      let: {$ref: "#/$defs/expressions"}
      block: {$ref: "#/$defs/dimensions"}
      fixed_block: {type: boolean}
      grid: {$ref: "#/$defs/dimensions"}
      fold: {type: boolean}
      overwrites_input: {type: boolean}
      out:
        type: object
        additionalProperties: false
        properties:
          clear: {$ref: "#/$defs/clear"}
          partials: {$ref: "#/$defs/expression"}
      buffers:
        type: object
        additionalProperties:
          type: object
          required: [type, count]
          additionalProperties: false
          properties:
            type: {$ref: "#/$defs/type"}
            count: {$ref: "#/$defs/expression"}
            clear: {$ref: "#/$defs/clear"}
      stages:
        type: array
        minItems: 1
        items:
          type: object
          required: [kernel, args]
          additionalProperties: false
          properties:
            kernel: {type: string}
            args: {type: array, items: {$ref: "#/$defs/argument"}}
            block: {$ref: "#/$defs/dimensions"}
            grid: {$ref: "#/$defs/dimensions"}
            when: {$ref: "#/$defs/expression"}
      adapter: {enum: [cub, cupy, numpy, pyopencl, sort_reduce, torch]}

type: object
additionalProperties: false
properties:
  <<: *launch
  op: {$ref: "#/$defs/op"}
  arrays: {enum: [numpy, cupy, torch, jax]}
  like: {type: string}
  role: {enum: [kernel, baseline, ceiling, control, faulty]}
  family: {type: string}
  exact: {type: boolean}
  cure: {type: string}
  reference: {type: boolean}
  cpu_only: {type: boolean}
  prebuilt: {type: boolean}
  each_size: {type: boolean}
  backends: {type: array, minItems: 1, items: {$ref: "#/$defs/backend"}}
