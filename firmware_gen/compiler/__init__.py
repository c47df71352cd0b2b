"""The int8 model compiler: .tflite, graph, passes, kernels, memory plan, C."""
