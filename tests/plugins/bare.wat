(component
  (core module $module
    (memory (export "memory") 1)
    (memory $a 0)
    (memory $b 0)
    ;; A description: where the name and the version are, and then three empty lists.
    (data (i32.const 0) "\40\00\00\00\04\00\00\00\44\00\00\00\01\00\00\00")
    (data (i32.const 64) "bare1")
    (func (export "describe") (result i32)
      ;; WORK
      (i32.const 0)))
  (core instance $core (instantiate $module))
  (type $type-offer (record (field "name" string) (field "takes-path" bool)))
  (type $format-offer (record (field "name" string) (field "extensions" (list string))))
  (type $description (record
    (field "name" string)
    (field "version" string)
    (field "types" (list $type-offer))
    (field "formats" (list $format-offer))
    (field "renderers" (list string))))
  (func $describe (result $description)
    (canon lift (core func $core "describe") (memory (core memory $core "memory"))))
  (instance $manifest
    (export "type-offer" (type $type-offer))
    (export "format-offer" (type $format-offer))
    (export "description" (type $description))
    (export "describe" (func $describe)))
  (export "stevo:plugin/manifest@API" (instance $manifest)))
