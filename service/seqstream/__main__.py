from seqstream.cli.main import main

main(prog_name="seqstream")
