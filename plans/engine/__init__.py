"""Reading, ordering, analysing and slicing a plan. It needs no Django and no server.

folder = load_folder(path)               # or any mapping of paths, and `targets.sizes_from`
plan = parse_plan(folder.files)
graph = build_graph(plan)                # graph_data, graph_dot, graph.problems
analysis = analyze(graph, folder.files, folder.size_of)      # bundle_files
groups = slice_plan(graph, "conservative", folder.size_of)   # slice_files, write_slice
prompt_for(group, testing), commands_for(group, testing)
handoff = make_handoff(group, following, ...)
write_state(folder.path, after_group(state, group, handoff))
"""
