;; error: timeout
;; Its only way back is a br_table.
(func $fault
  (loop $again (block $out (br_table $again $out (i32.load (i32.const 2048))))))
