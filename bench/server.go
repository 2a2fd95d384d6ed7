package main

import "errors"

func (*bench) server() error { return errors.ErrUnsupported }
