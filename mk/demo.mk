# The demo, and the golden files of the examples.

.PHONY: demo golden

demo: all ## show the Metal of a bf16 kernel, check it and run it
	@sh examples/demo.sh $(BUILD)/mslgen

golden: $(BUILD)/mslgen ## update tests/golden after a change to emitted text
	@$< golden $(sort $(wildcard examples/*.kern)) --dir tests/golden --update
