# stevo run arithmetic.yaml a=6 b=7
description: Adds and multiplies two numbers
image: alpine:3
script: |
  echo $(( {{.inputs.a}} + {{.inputs.b}} )) > {{.outputs.sum}}
  echo $(( {{.inputs.a}} * {{.inputs.b}} )) > {{.outputs.product}}
inputs:
  a: int
  b: int
outputs:
  sum: int
  product: int
