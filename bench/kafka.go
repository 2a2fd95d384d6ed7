package main

import "errors"

func (*bench) kafka() error { return errors.ErrUnsupported }
