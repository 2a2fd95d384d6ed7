;; want: 1 bytes follow its end
;; A zero follows the map.
(data (i32.const 2048) "\80\00")
(func $fault
  (call $answer (i32.const 2048) (i32.const 2)))
