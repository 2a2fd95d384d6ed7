;; error: none
;; Names are optional, so a broken list is passed over, and no engine sees it.
(@custom "name" "\01\05\ff\ff\ff\ff\0f")
