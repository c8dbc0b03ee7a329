from hmstore.cli import main

main(prog_name="hmstore")
