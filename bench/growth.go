package main

import "errors"

func (*bench) growth() error { return errors.ErrUnsupported }
