! Runs every test of a job that ends well, on 1 to 9 images.
program suite
  use collectives
  use control
  use sections
  use values
  implicit none
  call begin()
  call sections_behave_as_plain_assignment()
  call large_sections_arrive_whole()
  call numbers_are_converted()
  call strings_are_padded_and_cut()
#if __GNUC__ < 15
  call strings_of_unknown_length()
#endif
  call elements_move_between_other_images()
  call components_differ_between_images()
  call allocated_asks_every_kind_of_coarray()
  call a_pointer_and_its_target_agree()
  call components_are_ordinary_allocatables()
  call a_whole_value_brings_its_components()
  call coarrays_come_and_go()
  call a_component_lasts_until_all_deallocate()
  call locks_exclude()
  call signals_follow_their_data()
  call atomics_lose_nothing()
  call teams_renumber_images()
  call a_coarray_that_has_moved_in_a_team_is_given_back()
  call random_init_follows_its_arguments()
  call intrinsic_reductions_take_every_type()
  call a_broadcast_takes_allocatable_components()
  call functions_reduce_in_the_order_of_images()
end program
